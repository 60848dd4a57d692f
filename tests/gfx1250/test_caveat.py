"""Wherever gfx1250's timing is shown, so is how little stands behind it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from workbench.cli import main
from workbench.views import accuracy, listing, timeline
from workbench.views.sweeps import sweep_plot

CAVEAT = "almost no public measurement"
FLAGS = "-b=1 -h=1 -s=64 -d=128"


def axis_label(figure):
    return figure.axes[0].get_xlabel()


def perfetto(run, folder):
    run.launch.profile().to_perfetto(folder / "trace.json")
    return (folder / "trace.json").read_text()


def measured(run, folder):
    line = run.line.replace(f" (modelled for {run.timing.device})", "")
    (folder / "made-up.log").write_text(line)
    return wb.compare_measured([folder / "made-up.log"], device=run.timing.device).to_string()


def swept(run, _):
    with ThreadPoolExecutor(1) as pool:
        table = wb.sweep([run.problem], target=run.variant.target, executor=pool)
    return sweep_plot(table).axes[0].get_title("left")


SHOWN = {
    "run": lambda run, _: repr(run),
    "run in a notebook": lambda run, _: run._repr_html_(),
    "summary": lambda run, _: str(run.summary().to_dict()),
    "profile": lambda run, _: repr(run.launch.profile()),
    "timeline": lambda run, _: axis_label(timeline.wave_timeline(run.launch.profile().timeline())),
    "roofline": lambda run, _: axis_label(accuracy.roofline(run.launch.profile().roofline())),
    "stalls": lambda run, _: axis_label(listing.cost_chart(listing.source_lines(run.launch))),
    "diff": lambda run, _: wb.diff(run, run).to_markdown(),
    "perfetto": perfetto,
    "measured": measured,
    "sweep": swept,
}


@pytest.fixture(scope="module")
def runs():
    return [wb.run(FLAGS, target, backend="emulator") for target in ("gfx1250", "gfx950")]


@pytest.mark.parametrize("where", SHOWN)
def test_a_view_of_time_has_the_caveat_on_gfx1250_only(runs, tmp_path, where):
    assert [CAVEAT in SHOWN[where](run, tmp_path) for run in runs] == [True, False]


@pytest.mark.parametrize("command", ["run", "baselines --pipeline qr_tdm"])
def test_a_command_prints_the_caveat_once(capsys, command):
    # Triton's kernel has no sinks, so `baselines` does not compile it.
    assert main(f"{command} {FLAGS} -init_sink=1 --target gfx1250".split()) == 0
    assert "".join(capsys.readouterr()).count(CAVEAT) == 1
