import subprocess
import sys
from pathlib import Path

import workbench as wb


def test_launches_on_unordered_streams_race(tmp_path):
    program = Path(__file__).with_name("streams.hip")
    command = [sys.executable, "-m", "workbench", "exec", "--capture", tmp_path, "--", program]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "global_race (write/read between streams) in unordered, launch 19 and 2" in done.stderr
    found = wb.open_capture(tmp_path).findings
    columns = ["kernel", "first_line", "second_line", "start", "end", "bytes"]
    assert found[columns].values.tolist() == [["unordered", 4, 6, 32, 160, 128]] * 3
