"""Refuses at once a shape that would exhaust the memory, or keep the emulator busy for days."""

import contextlib
import math
import os
import resource
from pathlib import Path

from workbench.fmha.problem import ELEMENT_BYTES, Problem, paging
from workbench.support.errors import WorkbenchError

_MOST_FLOP_A_CORE = 10**15
_FEWEST_TILE_ROWS = 16
_FLOP_OF_AN_EMPTY_WORKGROUP = 4 * 10**6
_BOOKKEEPING_BYTES_A_ROW = 32  # LSE, the validator's results and the mask's bounds.
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def emulated_flop(problem: Problem) -> int:
    """A matrix op computes all of its rows, however few queries there are."""
    check_outputs(problem)  # Counting a mask's area takes memory for each row.
    padded = problem.flop * max(1, _FEWEST_TILE_ROWS // max(1, problem.max_s_q))
    return max(padded, problem.b * problem.h * _FLOP_OF_AN_EMPTY_WORKGROUP)


def check_work(problem: Problem, advice: str = 'run part of the grid with sample="auto"') -> None:
    """For a grid that is to be emulated whole."""
    if (flop := emulated_flop(problem)) > _MOST_FLOP_A_CORE * (os.cpu_count() or 1):
        raise WorkbenchError(
            f"{problem.to_flags(reporting=False)} is {flop / 1e12:,.0f} TFLOP, which would take "
            f"days to emulate; {advice}"
        )


def check_memory(problem: Problem) -> None:
    what = f"the tensors of {problem.to_flags(reporting=False)} and their reference"
    check_fits(what, _input_bytes(problem) + _output_bytes(problem))


def check_outputs(problem: Problem) -> None:
    """For a problem whose inputs the caller already holds."""
    check_fits(f"the tensors of {problem.to_flags(reporting=False)}", _output_bytes(problem))


def check_fits(what: str, needed: float) -> None:
    if needed > (available := _available_bytes()):
        raise WorkbenchError(
            f"{what} take {needed / 2**30:,.1f} GiB, "
            f"and this process may use {available / 2**30:,.1f} GiB"
        )


def _output_bytes(p: Problem) -> float:
    rows = (1 if p.group else p.b) * p.q_starts[-1]
    o = rows * p.d_v * ELEMENT_BYTES[p.prec].output
    return p.h * (o + max(rows, p.b) * _BOOKKEEPING_BYTES_A_ROW)


def _input_bytes(p: Problem) -> float:
    read = ELEMENT_BYTES[p.prec].inputs
    batch, rows, keys = (1 if p.group else p.b), p.q_starts[-1], p.k_starts[-1]
    needed = batch * p.h * rows * p.d * read
    needed += batch * p.h_k * keys * (p.d + p.d_v) * read
    needed += p.max_s_k * (p.d + p.d_v) * 8  # One head's K and V in float64.
    if paging.is_paged(p):
        needed += paging.pool_pages(p) * paging.page_size(p) * p.h_k * (p.d + p.d_v) * read
    if p.bias_kind == "elementwise":
        needed += math.prod(p.bias_shape) * (4 if p.fp8 else read)
    return needed


def _available_bytes() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap)
    with contextlib.suppress(OSError, ValueError):
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    return min(limits)
