"""Every widget in real JupyterLab: move its controls, and see what changes."""

import re
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest

playwright = pytest.importorskip("playwright.sync_api")
from jupyter_lab import CHROMIUM, PATIENCE_MS, browser_page, run_notebook, serve  # noqa: E402

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect = playwright.expect

CELLS = [
    """
import workbench as wb
from workbench.studies.framework import Exhibit, Outcome, Study
from workbench.views import widgets

flags = "-prec=bf16 -b=1 -h=1 -s=128 -d=256 -mask=t"
right, racing = wb.run(flags, check=True), wb.run(flags, check=True, lds_plan="overlapping")
study = Study("plans", "Plans", "Which plan is right?")
for name, run in {"right": right, "racing": racing}.items():
    study.step(name, "It is valid.")(
        lambda run=run: Outcome(
            before=Exhibit("errors", run.validation.error_map(), "charts.error_map"),
            conclusion=str(run.validation),
            holds=run.valid,
        )
    )
racing
""",
    "study.stepper()",
    "widgets.LdsExplorer(racing, right)",
    "widgets.SourceIsa(right)",
    "widgets.WaveTimeline(racing)",
    "widgets.BankExplorer(right)",
    "widgets.RelayoutExplorer('decode_d128_m16', 'bpermute')",
    "widgets.WarpIdExplorer()",
    "widgets.PadExplorer()",
    "widgets.RunPanel()",
    "wb.sweep(flags, d=[256, 512], workers=1)",
    "widgets.SweepPanel('-prec=bf16 -b=1 -h=1 -d=128 -mask=t', values='64,128')",
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("lab")
    expect.set_options(timeout=PATIENCE_MS)
    with serve(scratch) as address, browser_page() as page:
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, scratch / "notebooks/widgets.ipynb")
        run_notebook(page, address, "widgets.ipynb")
        assert page.locator("[data-mime-type$='.stderr']").all_inner_texts() == []
        yield SimpleNamespace(page=page, folder=scratch / "notebooks")


def choose(panel, name, **option):
    panel.get_by_label(name, exact=True).select_option(**option)


def enter(panel, name, words):
    panel.get_by_label(name, exact=True).fill(words)
    panel.get_by_label(name, exact=True).press("Enter")


def slide(panel, value):
    number = panel.locator(".widget-slider .widget-readout")
    number.fill(str(value))
    number.press("Enter")


def point(panel, across, down):
    picture = panel.locator("img").first
    picture.scroll_into_view_if_needed()
    box = picture.bounding_box()
    picture.hover(position={"x": across * box["width"], "y": down * box["height"]})
    return panel.locator(".wb-readout")


def test_a_result_shows_its_verdict_and_findings(lab):
    output = lab.page.locator(".jp-OutputArea-output").first
    expect(output).to_contain_text(re.compile("Invalid.*valid:n.*lds_race", re.DOTALL))
    assert (lab.folder / "01-tour.ipynb").exists()


def test_a_sweep_shows_its_results(lab):
    output = lab.page.locator(".jp-RenderedHTML", has_text="2 points:").first
    expect(output).to_contain_text(re.compile(r"tflops \(modelled\).*unsupported.*over 256"))


def test_stepper(lab):
    panel = lab.page.locator(".wb-Stepper")
    expect(panel).to_contain_text("Shown. all 32,768 outputs")
    panel.get_by_role("button", name="Next").click()
    expect(panel).to_contain_text("NOT SHOWN.")
    expect(panel.get_by_role("button", name="Next")).to_be_disabled()


def test_lds_explorer(lab):
    panel = lab.page.locator(".wb-LdsExplorer")
    expect(point(panel, 0.5, 0.3)).to_contain_text(re.compile(r"of Q\[\d+,\d+\].*by wave \d"))
    slide(panel, 3)
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("region, at barrier 3"))
    expect(point(panel, 0.4, 0.3)).to_contain_text("of V[")
    choose(panel, "Colour by", label="agreement")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("by agreement"))
    expect(point(panel, 0.5, 0.2)).to_contain_text(re.compile(r"wanted K\[.*found V\["))


def test_source_beside_isa(lab):
    panel = lab.page.locator(".wb-SourceIsa")
    expect(panel.locator(".chosen")).to_have_count(1)
    for words, instruction in {"await(v_copy)": "s_barrier", "v.multiply": "b64_tr_b16"}.items():
        panel.locator("tr[data-row]", has_text=words).first.click()
        expect(panel.locator(".wb-isa")).to_contain_text(instruction)
        expect(panel.locator(".chosen")).to_contain_text(words)
    first = panel.locator(".wb-isa tr").nth(1)
    in_program_order = first.text_content()
    choose(panel, "Instructions", label="costliest first")
    expect(first).not_to_have_text(in_program_order)
    choose(panel, "File", label="kernel.hip")
    expect(panel.locator(".wb-source")).to_contain_text("fmha_fwd_qr_async_trload(")
    before = panel.locator("img").get_attribute("src")
    choose(panel, "Cost", index=0)
    expect(panel.locator("img")).not_to_have_attribute("src", before)


def test_timeline(lab):
    panel = lab.page.locator(".wb-WaveTimeline")
    expect(panel.locator(".wb-readout")).to_contain_text("qr_async_trload.hpp")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("arrow"))
    choose(panel, "Finding", label="none")
    expect(panel.locator("img")).not_to_have_attribute("alt", re.compile("arrow"))
    choose(panel, "Show", label="2,000 cycles")
    slide(panel, 0)
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("Cycles 0 to 2,000"))
    expect(point(panel, 0.5, 0.2)).to_contain_text(re.compile(r"Wave 0, cycle 1,\d\d\d"))


def test_lane_by_bank(lab):
    panel = lab.page.locator(".wb-BankExplorer")
    instructions = panel.get_by_label("Instruction").locator("option")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("4 cycles, where 4"))
    transposing = instructions.filter(has_text="tr_b16").first.text_content()
    choose(panel, "Instruction", label=transposing)
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("2 cycles, where 2"))
    expect(point(panel, 0.5, 0.7)).to_contain_text(re.compile("phase 1: address .* no conflict"))


def test_relayout_explorer(lab):
    panel = lab.page.locator(".wb-RelayoutExplorer")
    after = panel.locator("img").last
    expect(after).to_have_attribute("alt", re.compile("bpermute: 50% in place"))
    expect(point(panel, 0.4, 0.25)).to_contain_text(re.compile(r"P\[\d+, [4-7]\]; PV needs P\["))
    choose(panel, "Relayout", label="bpermute2")
    expect(after).to_have_attribute("alt", re.compile("bpermute2: 100% in place"))
    choose(panel, "Tier", label="decode_d128_m32")  # It has no bpermute2.
    expect(after).to_have_attribute("alt", re.compile("permlane: 100% in place"))


def test_warp_id_explorer(lab):
    panel = lab.page.locator(".wb-WarpIdExplorer")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("[1-9] recomputed, 0 cached"))
    expect(point(panel, 0.5, 0.2)).to_contain_text(re.compile("recomputed, .*: v_readfirstlane"))
    choose(panel, "Tier", label="decode_d128_m16")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("0 recomputed, 0 cached"))


def test_pad_explorer(lab):
    panel = lab.page.locator(".wb-PadExplorer")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("32 cycles, where 2"))
    choose(panel, "Bytes of each pad", label="16")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile(": 2 cycles, where 2"))
    expect(panel).to_contain_text(". 0 conflict cycles")


def test_run_panel(lab):
    panel = lab.page.locator(".wb-RunPanel")
    expect(panel).to_contain_text(re.compile("s:256/256.*qr_async_trload.*valid:y"))
    choose(panel, "Length", label="100")
    expect(panel).to_contain_text("s:100/100")
    enter(panel, "Knobs", "n0=7")
    expect(panel.locator(".wb-message")).to_contain_text("n0='7' is not one of")
    enter(panel, "Knobs", "")
    choose(panel, "Pipeline", label="qr_async")
    expect(panel.locator(".wb-isa")).to_contain_text("qr_async.hpp")
    enter(panel, "More flags", "-p_drop=0.1")
    expect(panel.locator(".wb-message")).to_contain_text("does not support dropout")
    expect(panel.locator("img")).to_be_hidden()


def test_sweep_panel(lab):
    panel = lab.page.locator(".wb-SweepPanel")
    status = panel.locator(".wb-status")
    panel.get_by_label("qr_async", exact=True).check()
    panel.get_by_role("button", name="Run").click()
    expect(status).to_have_text("Done: 2 of 2 points")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("2 valid"))
    panel.get_by_role("button", name="Export").click()
    expect(status).to_contain_text("Wrote 2 rows")
    exported = pd.read_csv(lab.folder / "sweep.csv")
    assert exported["s"].tolist() == [64, 128] and set(exported["pipeline"]) == {"qr_async"}
    panel.get_by_role("button", name="Export").click()
    expect(panel.locator(".wb-message")).to_contain_text("sweep.csv exists")
    expect(panel.locator("img")).to_be_visible()

    # The last point would take a while; the notebook must answer while it runs.
    enter(panel, "Values", "64,400000")
    panel.get_by_role("button", name="Run").click()
    expect(status).to_have_text("Running: 1 of 2 points")
    expect(panel.locator("img")).to_have_attribute("alt", re.compile("1 valid"))
    panel.get_by_role("button", name="Cancel").click()
    expect(status).to_have_text("Cancelled: 1 of 2 points")
