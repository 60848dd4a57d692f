"""Faults from public reports, each put into a small kernel and found with no hint.

The search is given the kernel's description and nothing else. docs/hard-cases.md has the reports.
"""

from typing import NamedTuple

import paged_attention
import pytest
from paged_attention import ONLY

import workbench as wb


class Fault(NamedTuple):
    right: str
    wrong: str
    symptom: str
    words: str  # Of what is said about it.
    edge: str  # The first that fails.
    smallest: str  # What it shrinks to, where that is not b=1 and h=1.


FAULTS = {
    # A partial wait lets a load into LDS cross the barrier.
    "ROCm/aiter#5561": Fault(
        "vmcnt(0)",
        "vmcnt(1)",
        "missing_wait",
        "Put `s_waitcnt vmcnt(0)` before s_barrier",
        "whole tiles",
        "-s=1",
    ),
    # The offset of a page has 32 bits.
    "ROCm/rocm-libraries#4999": Fault(
        "const long page",
        "const int page",
        "fault",
        "at byte -4294967296 of 'k'",
        "offsets over 32 bits",
        "-b=2 -s=1 -s_k=17",
    ),
    # The prefetch misses the jump from the sinks to the window.
    "ROCm/rocm-libraries#10616": Fault(
        "next = jump(first + kKeys)",
        "next = first + kKeys",
        "wrong_output",
        "first: O[0,0,128,0]",
        "window with sinks",
        "-s=129 -s_k=127 -mask=t:2,0,1",
    ),
    # The unwritten slots of the last page get a weight of 0, and 0 times NaN is NaN.
    "vllm-project/vllm#53856": Fault(
        "key < s_k ? float", "true ? float", "nan_output", "loaded from V[", "key length", "-s=1"
    ),
    # A tile with no visible key leaves the maximum at -inf, which is then subtracted.
    "ROCm/aiter#5364": Fault(
        "new_top == -INFINITY ? 0 : new_top",
        "new_top",
        "nan_output",
        "= -inf",
        "rows with no key",
        "-s=2 -s_k=1 -mask=b",
    ),
    # The result of a transcendental instruction is used with no wait state between.
    "iree-org/wave#1112": Fault(
        r"s_nop 0\n\t", "", "wait_states", "after v_rcp_f32", "whole tiles", "-s=1"
    ),
}


def test_the_fixed_kernel_is_silent():
    cases = wb.hard_cases(paged_attention.pipeline())
    assert cases.passed, cases.failures.to_string()
    ran = set(cases.table.query("status == 'valid'")["edge"])
    assert ran >= {fault.edge for fault in FAULTS.values()} | {"GQA ratio", "mixed"}


@pytest.mark.wide(share=0.15)
@pytest.mark.parametrize("report", FAULTS)
def test_the_fault_is_found_and_shrunk(report):
    fault = FAULTS[report]
    faulty = paged_attention.pipeline(fault.right, fault.wrong)
    cases = wb.hard_cases(faulty, mixed=0)
    assert cases.failures["edge"].iloc[0] == fault.edge
    trial = cases.shrink()
    assert trial.problem == wb.Problem.from_flags(f"{ONLY} -b=1 -h=1 {fault.smallest}")
    assert next(iter(trial.symptoms)) == fault.symptom
    assert fault.words in trial.symptoms[fault.symptom]

    printed = {"wb": wb}
    exec(trial.pytest_case, printed)
    test = printed[f"test_mine_{fault.symptom}"]
    with pytest.raises(AssertionError, match=fault.symptom):
        test(faulty)
    test(paged_attention.pipeline())
