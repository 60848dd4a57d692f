"""The cost of the cycle model, on the whole of a grid of which one workgroup ran."""

from collections.abc import Iterator

from workbench.cli.bench.figures import Measurement, best_of
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors

SHAPE = "-prec=bf16 -b=1 -h=32 -h_k=8 -s=4096 -d=128"


def _cpu_seconds(flags: str, repeats: int) -> float:
    problem = Problem.from_flags(flags)
    kernel, binding = dispatch(problem).plan(problem, make_tensors(problem)).main_step
    return best_of(repeats, lambda: kernel.launch(*binding, check=True, sample=1).cycles).cpu


def model(repeats: int) -> Iterator[Measurement]:
    for name, mask in (("no mask", "0"), ("causal", "t")):
        seconds = _cpu_seconds(f"{SHAPE} -mask={mask}", repeats)
        yield Measurement(f"launch.cycles, d=128 s=4096, {name}", seconds, "CPU s", at_most=5)
