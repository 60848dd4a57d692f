"""How long a widget takes to answer a control, up to the picture that it sends to the browser."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from workbench.cli.bench.figures import Measurement, best_of
from workbench.fmha.runs import run
from workbench.support.errors import WorkbenchError
from workbench.views import widgets

_PROBLEM = "-prec=bf16 -b=1 -h=1 -s=512 -d=256"


def _slowest(panel: Any, control: Any, values: list[Any], repeats: int) -> float:
    """The slowest of the values, each at its best over the rounds."""
    rounds = []
    for _ in range(repeats):
        rounds.append([best_of(1, partial(setattr, control, "value", v)).cpu for v in values])
        if panel.message.value:
            raise WorkbenchError(f"{panel.purpose} failed: {panel.message.value}")
    return float(max(map(min, zip(*rounds, strict=True))))


def _others(control: Any, count: int = 4) -> list[Any]:
    """Some of a list's values, ending with another than the first so that each is a change."""
    values = [option[1] if isinstance(option, tuple) else option for option in control.options]
    return [*[value for value in values if value != control.value][:count], control.value]


def controls(repeats: int) -> Iterator[Measurement]:
    emulate = partial(run, _PROBLEM, "gfx950", backend="emulator")
    right, wrong = emulate(), emulate(lds_plan="overlapping")
    lds, source = widgets.LdsExplorer(right, wrong, barrier=3), widgets.SourceIsa(right)
    timeline, banks = widgets.WaveTimeline(wrong), widgets.BankExplorer(right)
    by_line = right.launches[0].lines
    lines = (
        by_line[by_line["file"] == source.file.value].nlargest(8, "instructions")["line"].tolist()
    )
    on_computed_data = {
        "LDS explorer: colour": (lds, lds.colour, _others(lds.colour, 8)),
        "source beside ISA: line": (source, source.line, lines),
        "source beside ISA: cost": (source, source.cost, _others(source.cost)),
        "source beside ISA: file": (source, source.file, _others(source.file)),
        "timeline: span": (timeline, timeline.span, _others(timeline.span)),
        "timeline: finding": (timeline, timeline.finding, _others(timeline.finding)),
        "lane by bank: instruction": (banks, banks.instruction, _others(banks.instruction)),
    }
    for what, move in on_computed_data.items():
        yield Measurement(what, _slowest(*move, max(2, repeats)), "CPU s", at_most=0.3)
    replay = _slowest(lds, lds.barrier, [5, 10, 15], 1)
    yield Measurement("LDS explorer: a new barrier (replays a workgroup)", replay, "CPU s", 3)
    panel = widgets.RunPanel()
    rerun = _slowest(panel, panel.shape["s"], _others(panel.shape["s"], 5), 1)
    yield Measurement("run panel: length, up to 1024 (reruns the kernel)", rerun, "CPU s", 3)
