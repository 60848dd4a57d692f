"""Results as the last line of a notebook cell."""

import pandas as pd

from workbench.api.launch import Launch
from workbench.experiments.store.columns import brief, caveats, tally
from workbench.fmha.runs import Run
from workbench.programs.capture import Capture
from workbench.programs.review import review
from workbench.support.displays import displays
from workbench.views import markup
from workbench.views.findings import by_source_lines

_VERDICTS = {"y": "Valid.", "sampled": "Valid where checked.", "n": "Invalid."}


@displays("run")
def run_html(run: Run) -> str:
    lead = _VERDICTS[run.line.rpartition(":")[2]]
    findings, caution = run.finding_count, run.validation.caution
    if caution:
        lead = f"{lead[:-1]}, by a weak check."
    hazards = {None: "Hazards were not checked.", 0: "No finding."}.get(findings, "")
    words = f"{str(run.validation)[0].upper()}{str(run.validation)[1:]}. {hazards}"
    parts = [
        markup.verdict(run.valid and not (findings or caution), lead, words),
        markup.code(run.line),
    ]
    if run.timing and run.timing.caveat:
        parts.append(markup.paragraph(f"{run.timing.caveat}.", "Caution:"))
    parts.append(markup.table(_key_figures(run)))
    return "".join(parts) + (_findings_html(run.findings) if findings else "")


@displays("launch")
def launch_html(launch: Launch) -> str:
    if not launch.is_recorded or launch.recording.findings is None:
        return markup.paragraph(repr(launch), "Hazards were not checked.")
    clean = launch.findings.empty
    verdict = markup.verdict(clean, "No finding." if clean else "Findings.", repr(launch))
    return verdict + ("" if clean else _findings_html(launch.findings))


@displays("capture")
def capture_html(capture: Capture) -> str:
    found = review(capture.file)
    is_clean = bool(found.checked) and not (found.failures or found.doubts)
    lead = "No finding." if is_clean else "Findings." if found.failures else "Not fully checked."
    shown = ["kernel", "grid", "block", "status", "findings", "modelled_seconds"]
    reports = (markup.code(str(report)) for report in [*found.failures, *found.doubts][:8])
    verdict = markup.verdict(is_clean, lead, f"{found.summary.capitalize()}.")
    return verdict + markup.table(capture.table[shown]) + "".join(reports)


@displays("sweep")
def sweep_html(table: pd.DataFrame) -> str:
    if table.empty:
        return markup.paragraph("No point.")
    hidden = f"{tally(table)}. The table has {table.shape[1]} columns; these are the main ones."
    lead = f"{len(table):,} point{'s' * (len(table) > 1)}:"
    cautions = (markup.paragraph(f"{caveat}.", "Caution:") for caveat in caveats(table))
    return markup.paragraph(hidden, lead) + markup.table(brief(table), rows=60) + "".join(cautions)


def _findings_html(findings: pd.DataFrame) -> str:
    sites = by_source_lines(findings)[["kind", "pattern", "pairs", "advice"]]
    return markup.table(sites, "Findings, by pair of source lines", rows=8)


def _key_figures(run: Run) -> pd.DataFrame:
    figures = run.figures()
    names = {
        "backend": "backend",
        "error_ratio": "worst error / tolerance",
        "vgprs": "VGPRs",
        "scratch_bytes": "scratch bytes",
        "lds_bytes": "LDS bytes",
        "lds_conflict_cycles": "bank conflict cycles",
        "cycles": "cycles (modelled)",
    }
    known = {label: figures[name] for name, label in names.items() if figures.get(name) is not None}
    return pd.DataFrame([known])
