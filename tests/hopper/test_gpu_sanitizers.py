"""compute-sanitizer finds nothing in the default kernels, in a run where it does find a fault."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hopper_cases import PIPELINES, needs_gpu

needs_sanitizer = pytest.mark.skipif(
    not shutil.which("compute-sanitizer"), reason="compute-sanitizer is not on the PATH"
)
pytestmark = [needs_gpu, needs_sanitizer]


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("pipeline", [*PIPELINES, "unified"])
def test_only_the_planted_fault_is_reported(pipeline, tool):
    # cuda-python asks the driver for functions that it may lack, which would count as errors.
    options = ["--tool", tool, "--target-processes", "all", "--report-api-errors", "no"]
    script = [sys.executable, Path(__file__).with_name("sanitized.py"), pipeline, tool]
    done = subprocess.run(["compute-sanitizer", *options, *script], capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert set(re.findall(r"^fmha_fwd_\w+ (\w+)$", done.stdout, re.MULTILINE)) == {"valid"}
    assert set(re.findall(r"^=====.* at (\w+)\S*\+0x", done.stdout, re.MULTILINE)) == {"planted"}
