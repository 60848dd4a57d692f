"""Lists the public surface of the workbench, one fact a line. A release saves its list:

python tests/released/surface.py > tests/released/VERSION/surface.txt
"""

import contextlib
import inspect
import io
import re
from importlib import import_module

import workbench as wb
from workbench.cli import main

VIEWS = ["widgets", "charts", "lds", "listing", "sweeps", "timeline", "accuracy"]
DRAWINGS = (
    "lds_bytes lds_map lane_banks cost_chart source_lines wave_timeline roofline error_map "
    "sweep_plot bars lines heatmap"
)
# What the docs import from below `workbench`.
DOCUMENTED = {
    "fmha.dispatcher": "dispatch explain",
    "studies.framework": "Exhibit Outcome Study",
    "studies.p_relayout.lanes": "track_p",
    "studies.tdm.pad_search": "search_padding",
    "studies.warp_id.sites": "warp_id_sites",
}
ATTRIBUTES = {
    "Run": "valid status findings sampled output lse tensors summary line timing validation "
    "variant kernel launch combine dump_lds",
    "Kernel": "isa info report assembly log code launch dump_lds name",
    "Launch": "findings coverage first_nan lds registers barriers expected_lds lds_map lds_budget "
    "descriptors instructions lines counters banks cycles modelled_seconds profile stamps backend "
    "device seconds workgroups",
    "Variant": "name source compile",
}


def parameters(label, thing):
    yield label
    if callable(thing) and not (inspect.isclass(thing) and issubclass(thing, Exception)):
        for place, one in enumerate(inspect.signature(thing).parameters.values()):
            if one.kind == one.POSITIONAL_OR_KEYWORD:
                yield f"{label}: argument {place} is {one.name}"
            if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL):
                yield f"{label}: takes {one.name}"


def members(prefix, owner, names):
    for name in names:
        if hasattr(owner, name):
            yield from parameters(f"{prefix}{name}", getattr(owner, name))


def importable():
    yield from (f"wb.{name}" for name in wb.__all__ if hasattr(wb, name))
    yield from members("wb.", wb, set(wb.__all__) - set(ATTRIBUTES))
    for view in VIEWS:
        module = import_module(f"workbench.views.{view}")
        yield from members(f"views.{view}.", module, getattr(module, "__all__", DRAWINGS.split()))
    for path, names in DOCUMENTED.items():
        yield from members(f"{path}:", import_module(f"workbench.{path}"), names.split())


def results():
    run = wb.run("-prec=bf16 -d=256 -b=1 -h=1 -s=128 -mask=t", "gfx950", lds_plan="overlapping")
    launch, profile, report = run.launch, run.launch.profile(), run.kernel.report()
    values = {"Run": run, "Kernel": run.kernel, "Launch": launch, "Variant": run.variant}
    for owner, value in values.items():
        for name in ATTRIBUTES[owner].split():
            if inspect.isfunction(getattr(type(value), name, None)):
                yield from parameters(f"{owner}.{name}", getattr(value, name))
            elif name in dir(value):
                yield f"{owner}.{name}"
    lds = launch.lds("barrier", iteration=1)
    tables = {
        "findings": launch.findings,
        "instructions": launch.instructions,
        "lines": launch.lines,
        "lds": lds,
        "lds_map": launch.lds_map(),
        "barriers": launch.barriers(),
        "agreement": wb.agreement(lds, lds),
        "registers": launch.registers("barrier", names="v0"),
        "first_nan": launch.first_nan(),
        "isa": run.kernel.isa,
        "by_cause": profile.by_cause(),
        "roofline": profile.roofline(),
        "timeline": profile.timeline(0, 100),
        "loops": report.loops,
        "waits": report.waits,
        "rows": run.validation.rows,
        "sweep": wb.sweep("-prec=bf16 -b=1 -h=1 -s=64 -d=64", workers=1, progress=False),
        "summary": run.summary(),
        "counters": launch.counters,
        "coverage": launch.coverage,
        "lds_budget": launch.lds_budget,
        "resources": report.resources,
    }
    for label, table in tables.items():
        yield from (f"{label} has {column}" for column in table.keys())  # noqa: SIM118


def command_line():
    def help_of(*words):
        with contextlib.redirect_stdout(io.StringIO()) as said, contextlib.suppress(SystemExit):
            main([*words, "--help"])
        return said.getvalue()

    for command in re.findall(r"^    ([a-z][a-z-]*)\b", help_of(), re.MULTILINE):
        yield f"workbench {command}"
        options = re.findall(r"(?<![\w-])--[a-z][a-z-]+", help_of(command).partition("options:")[2])
        yield from (f"workbench {command} {option}" for option in options)


def surface():
    return {*importable(), *results(), *command_line()}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
