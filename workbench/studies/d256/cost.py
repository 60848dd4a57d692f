"""Which tiles fit twice in LDS, and what one buffer and two cost in modelled cycles."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from workbench.fmha.pipelines.lds_plans import two_buffers
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import launch_variant
from workbench.probes.cycles import Profile
from workbench.studies.d256.experiments import SMALL, STUDY, TARGET, UPSTREAM, emulate, variant_with
from workbench.studies.framework import Exhibit, Outcome
from workbench.support.errors import Unsupported
from workbench.support.table_text import number_text
from workbench.targets import KIB, find_target

DEVICE = "MI350X"
# CK's own kernel on an MI350X, from https://github.com/ROCm/rocm-libraries/pull/6846.
PUBLISHED_MS = {UPSTREAM: 0.058, UPSTREAM.replace(b=8, s=16384, s_k=16384): 42.797}


@STUDY.step(
    "Two buffers",
    claim="Two buffers overflow LDS at 128 keys a tile, but fit at the 64 that upstream chose.",
)
def double_buffering() -> Outcome:
    """Upstream turned its double-buffered loop off at d=256, as too large for LDS. Here each tile
    that fits is compiled with two buffers, run and checked."""
    limit, rows = find_target(TARGET).lds_bytes, []
    for m0, n0 in product((64, 128), (32, 64, 128)):
        row: dict[str, object] = {"tile": f"{m0} x {n0}"}
        try:
            run = emulate(SMALL, variant_with(m0=m0, n0=n0, buffers=2), check=True)
        except Unsupported:
            size = two_buffers(replace(variant_with().tile, m0=m0, n0=n0)).lds_bytes
        else:
            size = run.kernel.info.lds_bytes
            row |= {"registers": run.kernel.info.vgprs, "scratch": run.kernel.info.scratch_bytes}
            row |= {"right": run.valid and not run.finding_count}
        rows.append(row | {"keys": n0, "KiB": size // KIB, "fits": size <= limit})
    table = pd.DataFrame(rows)[["tile", "keys", "KiB", "fits", "registers", "scratch", "right"]]
    sizes, fitting = table.groupby("keys")["KiB"].max(), table[table["fits"]]
    look = {"label": "tile", "value": "KiB", "reference": limit / KIB, "unit": "LDS (KiB)"}
    return Outcome(
        evidence=[
            Exhibit(
                f"Query rows x keys (dashed: a CU's {limit // KIB} KiB)",
                table[["tile", "KiB"]],
                "charts.bars",
                look,
            ),
            Exhibit("The tiles that fit", fitting.drop(columns=["keys", "fits"])),
        ],
        conclusion=f"Two buffers take {sizes[128]} KiB at 128 keys and {sizes[64]} KiB at 64, of "
        f"{limit // KIB} KiB. {fitting['right'].sum()} of the {len(fitting)} tiles that fit give "
        "the right output with no finding.",
        holds=table["fits"].equals(table["keys"] <= 64)
        and all(r is True for r in fitting["right"]),
    )


def modelled(problem: Problem, buffers: int) -> Profile:
    """On inputs of zeros, which take no memory where the larger problem's own need 4 GiB.

    The values steer only the softmax's rescaling, which CK's inputs skip just as zeros do.
    """
    variant, tiny = variant_with(buffers=buffers), make_tensors(problem.replace(b=1, s=1, s_k=1))
    q, k, v, o = (
        np.zeros((problem.b, heads, problem.max_s_q, problem.d), tiny.q.dtype)
        for heads in (problem.h, problem.h_k, problem.h_k, problem.h)
    )
    tensors = replace(tiny, q=q, k=k, v=v, o=o)
    launch = launch_variant(problem, variant, variant.compile(), tensors, check=False, sample=1)
    assert launch is not None
    return launch.profile(DEVICE)


@STUDY.step(
    "Cycles",
    claim="Our modelled times are within a factor of 2 of CK's, and a second buffer saves little.",
)
def cycles() -> Outcome:
    """Both of upstream's test commands, with our kernel on the cycle model of an MI350X. The
    published times were measured on an MI350X with CK's kernel, which has the same tile but other
    instructions, so the ratio is not the model's error."""
    rows = []
    for (problem, published), buffers in product(PUBLISHED_MS.items(), (1, 2)):
        profile = modelled(problem, buffers)
        ms = 1e3 * profile.seconds
        shape = f"b={problem.b} s={problem.s}"
        rows.append(
            (shape, buffers, profile.cycles, round(ms, 3), published, round(ms / published, 2))
        )
    columns = ["shape", "buffers", "modelled cycles", "modelled ms", "CK's published ms", "ratio"]
    table = pd.DataFrame(rows, columns=columns)
    with_one = table.groupby("shape")["modelled cycles"].transform("first")
    table["cycles saved %"] = (100 * (1 - table["modelled cycles"] / with_one)).round(1)
    saving = table["cycles saved %"].max()
    merged = table[table["buffers"] == 1].to_numpy()
    return Outcome(
        evidence=[Exhibit(f"On an {DEVICE}", table)],
        conclusion="The merged layout takes "
        + ", and ".join(
            f"{count:,} cycles or {number_text(ms)} ms (modelled) at {shape}, beside CK's "
            f"published {number_text(theirs)} ms"
            for shape, _, count, ms, theirs, *_ in merged
        )
        + f". A second buffer saves at most {saving:.1f}% of the cycles.",
        holds=bool(table["ratio"].between(0.5, 2).all() and saving < 10),
    )
