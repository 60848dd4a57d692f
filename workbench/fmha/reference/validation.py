"""The verdict on a kernel's output, and where its errors lie."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Tensors, query_rows
from workbench.fmha.reference.forward import Block, Floats, Rows, all_rows, reference_blocks
from workbench.fmha.reference.power import Power
from workbench.fmha.reference.snapshot import Snapshot
from workbench.support.errors import NotCollected, WorkbenchError

# (relative, absolute), from example/ck_tile/01_fmha/fmha_fwd_runner.hpp; FNUZ fp8 gets half.
CK_TOLERANCES = {
    "fp32": (1e-5, 1e-5),
    "fp16": (1e-3, 1e-3),
    "bf16": (1e-2, 1e-2),
    "fp8bf16": (1e-2, 0.18),
    "fp8fp32": (1e-2, 0.18),
    "fp8": (0.0, 32.0),
}
_ROW = np.dtype(
    [
        ("sequence", "i4"),
        ("head", "i4"),
        ("row", "i4"),
        ("max_error", "f4"),
        ("error_ratio", "f4"),
        ("wrong", "i4"),
        ("wrong_by_ck", "i4"),
        ("nan", "i4"),
        ("lse_wrong", "?"),
    ]
)


class Mismatch(NamedTuple):
    sequence: int
    head: int
    row: int
    column: int
    found: float
    wanted: float

    def __str__(self) -> str:
        where = f"O[{self.sequence},{self.head},{self.row},{self.column}]"
        return f"{where} is {self.found:.6g}, wanted {self.wanted:.6g}"


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    problem: Problem
    tensors: Tensors
    records: NDArray[Any]
    first_mismatch: Mismatch | None
    stray_writes: int  # Padding elements of O or LSE that the kernel overwrote.
    changed_inputs: dict[str, str]  # The first element that the kernel changed in each.
    zeros_would_pass: bool
    power: float  # The share of key tiles whose loss this check is sure to reject.
    caution: str | None  # Which wrong outputs would pass too; None beside an invalid one.

    @property
    def valid(self) -> bool:
        return not (self.wrong or self.lse_wrong or self.stray_writes or self.changed_inputs)

    @property
    def remark(self) -> str:
        """What a table should say beside the verdict: nothing for a pass that can be trusted."""
        return "" if self.valid and not self.caution else str(self)

    @property
    def checked(self) -> int:
        return len(self.records) * self.problem.d_v

    @property
    def sampled(self) -> bool:
        return len(self.records) < self.problem.h * sum(self.problem.q_lengths)

    @property
    def wrong(self) -> int:
        return int(self.records["wrong"].sum())

    @property
    def lse_wrong(self) -> int:
        return int(self.records["lse_wrong"].sum())

    @property
    def wrong_share(self) -> float:
        return self.wrong / max(1, self.checked)

    @property
    def wrong_share_by_ck(self) -> float:
        """The share that CK's fixed tolerance would report."""
        return int(self.records["wrong_by_ck"].sum()) / max(1, self.checked)

    @property
    def max_error(self) -> float:
        return float(self.records["max_error"].max(initial=0))

    @property
    def error_ratio(self) -> float:
        """The worst error as a multiple of its tolerance: at most 1 in a valid output."""
        return float(self.records["error_ratio"].max(initial=0))

    @property
    def rows(self) -> pd.DataFrame:
        """One row for each query row that was checked."""
        return pd.DataFrame(self.records)

    def error_map(self, sequence: int | None = None, head: int | None = None) -> pd.DataFrame:
        """Error over tolerance, by query row and column, for one head: by default the worst."""
        records = self.records
        for name, value in (("sequence", sequence), ("head", head)):
            records = records if value is None else records[records[name] == value]
        if not len(records):
            raise NotCollected(f"no row was checked in sequence {sequence}, head {head}")
        worst = records[records["error_ratio"].argmax()]
        sequence, head = int(worst["sequence"]), int(worst["head"])
        rows = records["row"][(records["sequence"] == sequence) & (records["head"] == head)]
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        wanted = [(sequence, head, range(run[0], run[-1] + 1)) for run in runs]
        ratios = [
            _errors(_found(self.problem, self.tensors.o, block), block.o) / block.o_tolerance
            for block in reference_blocks(self.problem, self.tensors, wanted)
        ]
        table = pd.DataFrame(np.concatenate(ratios), index=pd.Index(rows, name="row"))
        table.attrs.update(sequence=sequence, head=head)
        return table.rename_axis(columns="column")

    def __repr__(self) -> str:
        parts = [
            f"the kernel changed its input {name}, first at {element}"
            for name, element in self.changed_inputs.items()
        ]
        if self.wrong:
            nans = int(self.records["nan"].sum())
            parts.append(
                f"{self.wrong:,} of {self.checked:,} outputs wrong ({self.wrong_share:.2%})"
                + (f", {nans:,} of them NaN or never written" if nans else "")
                + f"; max error {self.max_error:.3g}; first: {self.first_mismatch}"
            )
        if self.lse_wrong:
            parts.append(f"LSE wrong in {self.lse_wrong:,} of {len(self.records):,} rows")
        if self.stray_writes:
            parts.append(f"{self.stray_writes:,} padding elements overwritten")
        if not parts:
            parts.append(f"all {self.checked:,} outputs checked are within tolerance")
            if self.caution:
                parts.append(f"but with these inputs {self.caution}")
        return "; ".join(parts)


def validate(
    problem: Problem,
    tensors: Tensors,
    rows: Iterable[Rows] | None = None,
    before: Snapshot | None = None,
) -> Validation:
    """Compare `tensors.o` and `.lse` with the reference: all rows, or (sequence, head, range)s.

    Whoever launches a kernel gives `before`, to which the inputs are first put back.
    """
    changed = before.restore() if before else {}
    if problem.lse and tensors.lse is None:
        raise WorkbenchError("the problem asks for LSE, but the tensors hold none")
    wanted = all_rows(problem) if rows is None else sorted(set(rows), key=_row_order)
    records, first, power = [np.empty(0, _ROW)], None, Power(problem)
    for block in reference_blocks(problem, tensors, wanted):
        found = _found(problem, tensors.o, block)
        errors = _errors(found, block.o)
        wrong = ~(errors <= block.o_tolerance)
        records.append(_record(problem, tensors, block, found, errors, wrong))
        power.add(block)
        if first is None and wrong.any():
            row, column = map(int, np.argwhere(wrong)[0])
            values = float(found[row, column]), float(block.o[row, column])
            first = Mismatch(block.sequence, block.head, block.rows[row], column, *values)
    faults = np.concatenate(records), first, _stray_writes(problem, tensors), changed
    verdict = Validation(problem, tensors, *faults, power.zeros_would_pass, power.share, None)
    return replace(verdict, caution=power.caution) if verdict.valid else verdict


def _row_order(rows: Rows) -> tuple[int, int, int]:
    return rows[0], rows[1], rows[2].start


def _found(problem: Problem, array: NDArray[Any], block: Block) -> Floats:
    rows = slice(block.rows.start, block.rows.stop, block.rows.step)
    with np.errstate(invalid="ignore"):
        return query_rows(problem, array, block.sequence)[block.head, rows].astype(np.float64)


def _errors(found: Floats, wanted: Floats) -> Floats:
    """Equal infinities agree, and NaN is infinitely wrong."""
    with np.errstate(invalid="ignore"):
        errors = np.abs(found - wanted)
    if not np.isfinite(errors).all():
        errors[np.isnan(errors)] = np.inf
        errors[found == wanted] = 0
    return errors


def _record(
    problem: Problem,
    tensors: Tensors,
    block: Block,
    found: Floats,
    errors: Floats,
    wrong: NDArray[np.bool_],
) -> NDArray[Any]:
    relative, absolute = CK_TOLERANCES[problem.prec]
    if tensors.o.dtype.name.endswith("fnuz"):
        absolute /= 2
    record = np.zeros(len(block.rows), _ROW)
    record["sequence"], record["head"], record["row"] = block.sequence, block.head, block.rows
    with np.errstate(over="ignore", invalid="ignore"):
        record["max_error"] = errors.max(axis=1)
        record["error_ratio"] = (errors / block.o_tolerance).max(axis=1)
    record["wrong"] = wrong.sum(axis=1)
    record["wrong_by_ck"] = (errors > absolute + relative * np.abs(block.o)).sum(axis=1)
    record["nan"] = np.isnan(found).sum(axis=1)
    if tensors.lse is not None:
        lse_errors = _errors(_found(problem, tensors.lse, block), block.lse)
        record["lse_wrong"] = ~(lse_errors <= block.lse_tolerance)
    return record


def _stray_writes(problem: Problem, tensors: Tensors) -> int:
    count = 0
    for sequence, length in enumerate(problem.q_lengths):
        end = problem.q_starts[sequence + 1 if problem.group else -1]
        padding = slice(problem.q_starts[sequence] + length, end)
        for array in (tensors.o, tensors.lse):
            if array is not None:
                untouched = np.isnan(array[0 if problem.group else sequence, :, padding])
                count += int((~untouched).sum())
    return count
