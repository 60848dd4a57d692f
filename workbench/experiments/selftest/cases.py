"""What is run twice, on the GPU and here, and when the two agree."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.api.kernel import compile
from workbench.fmha.dispatcher import dispatch, pipelines_for
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import launch_variant, run
from workbench.probes.comparison import agreement
from workbench.support.errors import Unsupported

# `status` is "agrees", "differs" or "not measured"; `detail` is a line; the rest are figures.
Result = dict[str, Any]
Case = Callable[[], Result]

# The kernels of instructions.hip: whether each takes floats, and the units in the last place by
# which its results may differ. The manuals allow an approximation one, on either side.
_KERNELS = {
    "integers": (False, 0),
    "floats": (True, 0),
    "conversions": (True, 0),
    "approximations": (True, 2),
    "across_lanes": (False, 0),
    "shared_memory": (False, 0),
    "matrix_layout": (False, 0),
}
_WORKGROUPS, _LANES, _RESULTS = 4, 256, 8
_UNWRITTEN = 0xDEADBEEF

_SMALL = "-b=1 -h=2 -s=200 -s_k=328 -warmup=0 -repeat=1"
# Two units in the last place of bf16's largest output; in fp8, P itself may round the other way.
_ATTENTION = {
    "d=128": ("-prec=bf16 -d=128 -mask=b", 2**-6),
    "d=64": ("-prec=fp16 -d=64", 2**-9),
    "d=256": ("-prec=bf16 -d=256 -mask=t", 2**-6),
    "fp8": ("-prec=fp8bf16 -d=128", 2**-4),
}
_DUMPED, _DUMPED_AT = "-prec=bf16 -d=128", "k_ready"
_TIMED = {
    "one wave of workgroups": "-b=1 -h=32 -s=1024 -d=128",
    "long": "-b=2 -h=16 -s=4096 -d=128",
    "causal": "-b=2 -h=16 -s=4096 -d=128 -mask=t",
    "d=64": "-b=4 -h=16 -s=2048 -d=64",
    "d=256": "-b=2 -h=8 -s=4096 -d=256",
    "decode": "-b=8 -h=32 -h_k=8 -s=1 -s_k=4096 -d=128",
}
_WARMUP, _REPEAT = 20, 50
_TIME_TOLERANCE = 0.25
_EXAMPLES = 8
_ON_GPU: dict[str, Any] = {"backend": "hip", "check": False, "timing": False}


def cases_for(target: str, is_emulated: bool) -> dict[str, Case]:
    """By name, the simplest first."""
    cases: dict[str, Case] = {
        f"output {name}": partial(instructions, target, name) for name in _KERNELS
    }
    for pipeline in pipelines_for(target):
        paging = " -page_block_size=64" if pipeline == "unified" else ""
        for name, (flags, tolerance) in _ATTENTION.items():
            if problem := _served(f"{_SMALL} {flags}{paging}", target, pipeline):
                case = partial(attention, target, pipeline, problem, tolerance)
                cases[f"output {pipeline} {name}"] = case
        if problem := _served(f"{_SMALL} {_DUMPED}{paging}", target, pipeline):
            cases[f"lds {pipeline}"] = partial(lds_dump, target, pipeline, problem)
    for name, flags in _TIMED.items():
        if problem := _served(f"-prec=bf16 {flags}", target, None):
            cases[f"time {name}"] = _no_clock if is_emulated else partial(time, target, problem)
    return cases


def instructions(target: str, name: str) -> Result:
    takes_floats, allowed = _KERNELS[name]
    kernel = compile(Path(__file__).with_name("instructions.hip"), target, name, pad_hazards=True)
    random, shape = np.random.default_rng(0), (_WORKGROUPS * _LANES, 2)
    inputs: NDArray[Any] = random.integers(2**32, size=shape, dtype=np.uint32)
    if takes_floats:
        inputs = random.normal(0, 8, shape).astype(np.float32)
    inputs.flags.writeable = False
    theirs, ours = (np.full((shape[0], _RESULTS), _UNWRITTEN, np.uint32) for _ in range(2))
    kernel.launch(_WORKGROUPS, _LANES, [inputs, theirs], **_ON_GPU)
    kernel.launch(_WORKGROUPS, _LANES, [inputs, ours], backend="emulator")
    apart = np.abs(theirs.astype(np.int64) - ours)
    examples = [
        {
            "lane": lane,
            "result": result,
            "inputs": [hex(word) for word in inputs.view(np.uint32)[lane]],
            "gpu": hex(theirs[lane, result]),
            "emulator": hex(ours[lane, result]),
        }
        for lane, result in np.argwhere(apart)[:_EXAMPLES].tolist()
    ]
    detail = f"{np.count_nonzero(apart):,} of {apart.size:,} words differ"
    return _result(
        apart.max() <= allowed,
        detail + (f", by at most {apart.max():,} in the last place" if apart.any() else ""),
        differing_by_result=np.count_nonzero(apart, axis=0).tolist(),
        examples=examples,
    )


def attention(target: str, pipeline: str, problem: Problem, tolerance: float) -> Result:
    """A GPU sums and approximates in its own way, so the outputs need not be equal."""
    theirs = run(problem, target, pipeline, **_ON_GPU)
    ours = run(problem, target, pipeline, backend="emulator", check=False, timing=False)
    found, wanted = (one.output.astype(np.float32) for one in (theirs, ours))
    gap = np.nan_to_num(np.abs(found - wanted), nan=np.inf).max() / np.abs(wanted).max()
    differing = np.count_nonzero(found != wanted)
    detail = f"{differing:,} of {found.size:,} outputs differ"
    detail += f", by at most {gap:.2g} of the largest" if differing else ""
    return _result(
        theirs.valid and ours.valid and gap <= tolerance,
        f"{detail}; the GPU's are {theirs.status}, the emulator's {ours.status}",
        flags=problem.to_flags(),
        kernel=theirs.variant.name,
        code_hash=theirs.kernel.code.sha256,
    )


def lds_dump(target: str, pipeline: str, problem: Problem) -> Result:
    """Only written bytes count: a GPU leaves the rest as the last kernel did."""
    theirs = run(problem, target, pipeline, **_ON_GPU)
    dumped = theirs.dump_lds(_DUMPED_AT, 1)
    ours = run(problem, target, pipeline, backend="emulator", check=False).launches[0]
    table = agreement(dumped, ours.lds(_DUMPED_AT, 1).head(len(dumped)))
    wrong = table.loc[~table["same_byte"], ["address", "wanted", "wanted_value", "found_value"]]
    return _result(
        len(table) > 0 and wrong.empty,
        f"{len(wrong):,} of {len(table):,} written bytes differ",
        flags=problem.to_flags(),
        kernel=theirs.variant.name,
        examples=wrong.head(_EXAMPLES).astype(str).to_dict("records"),
    )


def time(target: str, problem: Problem) -> Result:
    variant, tensors = dispatch(problem, target), make_tensors(problem, target)
    launch = partial(launch_variant, problem, variant, variant.compile(), tensors)
    theirs = launch(**_ON_GPU, warmup=_WARMUP, repeat=_REPEAT)
    ours = launch(backend="emulator", check=False, sample=1)
    assert theirs and theirs.seconds and ours
    # The model has two devices for gfx950, whose clocks differ.
    named = [name for name in ours.request.code.target.devices if name in theirs.device]
    profile = ours.profile(named[0] if named else None)
    measured = statistics.median(theirs.seconds)
    ratio = profile.seconds / max(measured, 1e-9)
    return _result(
        abs(ratio - 1) <= _TIME_TOLERANCE,
        f"measured {measured * 1e3:.4g} ms; modelled {profile.seconds * 1e3:.4g} ms for "
        f"{profile.device} ({ratio - 1:+.0%})",
        flags=problem.to_flags(reporting=False),
        kernel=variant.name,
        measured_seconds=list(theirs.seconds),
        modelled_seconds=profile.seconds,
        modelled_cycles=profile.cycles,
    )


def _no_clock() -> Result:
    return {"status": "not measured", "detail": "an emulated GPU has only modelled times"}


def _served(flags: str, target: str, pipeline: str | None) -> Problem | None:
    problem = Problem.from_flags(flags)
    try:
        dispatch(problem, target, pipeline)
    except Unsupported:
        return None
    return problem


def _result(agrees: object, detail: str, **figures: Any) -> Result:
    return {"status": "agrees" if agrees else "differs", "detail": detail, **figures}
