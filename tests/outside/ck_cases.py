"""One real instance of CK. `.ci/run` runs these, which download 196 MB and build for two minutes.

The wheel's qr_async stores V over K while K is read at d=96, d_v=128. A barrier was added later,
in ROCm/rocm-libraries#4742.
"""

import workbench as wb
from workbench.cli import main
from workbench.fmha.pipelines import ck

FLAGS = "-prec=bf16 -d=96 -d_v=128 -b=1 -h=2 -s=256 -mask=t"
PIPELINE = "block_fmha_pipeline_qr_ks_vs_async.hpp"


def test_the_example_runs_and_its_race_is_reported(capfd):
    status = main(["ck", *FLAGS.split(), "-kname=1"])
    printed = capfd.readouterr()
    assert "_qr_async_vr_" in printed.out and "valid:" in printed.out
    assert status and "lds_race" in printed.err and PIPELINE in printed.err


def test_the_pipeline_has_the_same_race_between_k_and_v():
    ck.download()
    run = wb.run(FLAGS, "gfx950", "ck:qr_async")
    findings = run.launch.findings
    races = findings[findings["kind"] == "lds_race"]
    assert len(races)
    assert all(file.endswith(PIPELINE) for file in {*races["first_file"], *races["second_file"]})
    assert {"K", "V"} <= set(run.launch.lds_map()["region"])
