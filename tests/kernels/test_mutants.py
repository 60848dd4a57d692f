"""Deletes or loosens each wait and barrier of each pipeline. The checker must miss no harm.

To add a pipeline, add a line to SUBJECTS. `pytest -k mutant --full -rP` prints the counts.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

import pytest

import workbench as wb
from workbench.fmha.dispatcher import PIPELINE_TABLE
from workbench.fmha.runs import launch_variant
from workbench.studies.mutants import mutants_of
from workbench.targets import find_target

SCHEDULES = ("early", "late", 1, 2, 3, 4)
PARTS = 4  # A subject's mutants are dealt into this many cases, so that CI can run a share.
# Between them these take every branch: many tiles, one tile, none, and each run-time option.
SHAPES = (
    "-s=130 -s_k=390",
    "-s=150 -s_k=20 -mask=b -lse=1 -init_sink=1 -scale_s=-0.1",
    "-s=40 -s_k=450 -mask=b:70,0,3",
)
# For `unified`, these also take the search for a sequence and the stores of split KV.
PAGED_SHAPES = (
    "-s=260,1 -s_k=200,70 -mode=1 -b=2",
    "-s=5 -s_k=20 -mask=b -lse=1 -init_sink=1 -scale_s=-0.1",
    "-s=40 -s_k=450 -mask=b:70,0,3 -num_splits=5",
)


class Subject(NamedTuple):
    """One code object, and the shapes that between them execute all of its waits."""

    target: str
    pipeline: str
    flags: str
    knobs: dict = {}  # noqa: RUF012
    shapes: tuple = SHAPES

    def __str__(self):
        knobs = [f"{name}={value}" for name, value in self.knobs.items()]
        return "-".join([self.target, self.pipeline, self.flags.replace(" ", "")[1:], *knobs])


SUBJECTS = [
    Subject("gfx942", "qr", "-d=64"),
    Subject("gfx942", "qr_async", "-d=64"),
    Subject("gfx950", "qr", "-d=64"),
    Subject("gfx950", "qr", "-d=128", {"m0": 64, "n0": 64}),
    Subject("gfx950", "qr", "-prec=fp8bf16 -d=64"),
    Subject("gfx950", "qr_async", "-d=64"),
    Subject("gfx950", "qr_async", "-d=128"),
    Subject("gfx950", "qr_async_trload", "-d=128"),
    Subject("gfx950", "qr_async_trload", "-d=64", {"m0": 16}),
    Subject("gfx950", "qr_async_trload", "-d=64", {"buffers": 1}),
    Subject("gfx950", "qr_async_trload", "-d=29"),  # Ragged rows reach LDS through registers.
    Subject("gfx950", "qr_async_trload", "-d=256"),
    Subject("gfx950", "qr_async_trload", "-d=256", {"lds_plan": "compact"}),
    Subject("gfx950", "unified", "-page_block_size=16", {"m0": 128}, PAGED_SHAPES),
    Subject("gfx950", "unified", "-prec=fp8bf16", {"m0": 16, "relayout": "lds"}, PAGED_SHAPES),
    Subject("gfx950", "unified", "-prec=fp8bf16 -d=64", {"m0": 256}, PAGED_SHAPES),
    Subject("gfx950", "unified", "-prec=fp8bf16", {"m0": 32, "relayout": "lds_wave"}, PAGED_SHAPES),
    Subject("gfx1250", "qr", "-d=64"),
    Subject("gfx1250", "qr_tdm", "-d=128"),
    Subject("gfx1250", "qr_tdm", "-d=128", {"m0": 128}),
    Subject("gfx1250", "qr_tdm", "-d=128", {"k_tile": "slices"}),
    Subject("gfx1250", "qr_async_load", "-d=128"),
    Subject("gfx1250", "qr_async_load", "-d=128", {"m0": 128}),
]


@cache
def clean_runs(index):
    subject = SUBJECTS[index]
    flags = [f"-prec=bf16 -b=1 -h=1 {subject.flags} {shape}" for shape in subject.shapes]
    options = {"backend": "emulator", "timing": False, **subject.knobs}
    runs = [wb.run(one, subject.target, subject.pipeline, **options) for one in flags]
    assert len({run.kernel.code.sha256 for run in runs}) == 1, "the shapes need different kernels"
    assert all(run.valid and run.launch.findings.empty for run in runs)
    return runs


def executed(run):
    instructions = run.launch.instructions
    return set(instructions.pc[instructions["count"] > 0])


def output_bits(tensors):
    return tensors.o.tobytes(), tensors.lse is not None and tensors.lse.tobytes()


def rerun(run, kernel, schedule, check):
    """Whether anything was reported, and whether the output kept its bits."""
    tensors = run.tensors.with_fresh_outputs()
    options = {"backend": "emulator", "check": check, "timing": False, "schedule": schedule}
    try:
        launch = launch_variant(run.problem, run.variant, kernel, tensors, **options)
    except wb.KernelFault:  # An address or a count was used before it arrived.
        return False, False
    reported = check and bool(launch.recording.findings)
    return reported, output_bits(tensors) == output_bits(run.tensors)


def verdict(runs, kernel):
    """Only the early schedule may report: a finding must not need an unlucky run."""
    if any(rerun(run, kernel, "early", check=True)[0] for run in runs):
        return "reported"
    trials = (rerun(run, kernel, schedule, check=False) for run in runs for schedule in SCHEDULES)
    return "harmless" if all(same for _, same in trials) else "missed"


each_subject = pytest.mark.parametrize("index", range(len(SUBJECTS)), ids=map(str, SUBJECTS))


@pytest.mark.wide(share=0.05)
@pytest.mark.parametrize("part", range(PARTS))
@each_subject
def test_each_mutant_is_reported_or_harmless(index, part):
    runs = clean_runs(index)
    kernel, coverage = runs[0].kernel, [executed(run) for run in runs]
    verdicts = {}
    for mutant in list(mutants_of(kernel))[part::PARTS]:
        reaching = [run for run, pcs in zip(runs, coverage, strict=True) if mutant.pc in pcs]
        found = verdict(reaching, mutant.build(kernel)) if reaching else "never executed"
        verdicts[mutant.describe(kernel)] = found
    print(dict(Counter(verdicts.values())))
    assert not {name: v for name, v in verdicts.items() if v not in ("reported", "harmless")}
    assert "reported" in verdicts.values()


def test_the_schedules_expose_what_the_checker_reports():
    """Otherwise "harmless" would mean nothing."""
    runs = clean_runs(SUBJECTS.index(Subject("gfx950", "qr_async_trload", "-d=64", {"buffers": 1})))
    run, kernel = runs[0], runs[0].kernel
    changes = ("barrier deleted", "vmcnt deleted")
    mutants = [m for m in mutants_of(kernel) if m.change in changes and m.pc in executed(run)]
    exposed = Counter()
    for mutant in mutants:
        mutated = mutant.build(kernel)
        if verdict([run], mutated) == "reported":
            corrupt = any(not rerun(run, mutated, one, check=False)[1] for one in SCHEDULES)
            assert corrupt, mutant.describe(kernel)
            exposed[mutant.change] += 1
    assert all(exposed[change] >= 2 for change in changes)


def test_every_pipeline_is_a_subject_on_each_of_its_targets():
    shipped = {
        (target, name)
        for name, pipeline in PIPELINE_TABLE.items()
        for target in pipeline.targets
        if find_target(target).vendor == "amd"
    }
    assert shipped == {(subject.target, subject.pipeline) for subject in SUBJECTS}
