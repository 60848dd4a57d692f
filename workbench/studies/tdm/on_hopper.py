"""The same question on a different GPU, whose copy engine can be measured."""

from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.hopper.recordings import evidence
from workbench.studies.quoting import extent
from workbench.studies.tables import bars
from workbench.studies.tdm.experiments import STUDY


@STUDY.step(
    "On an NVIDIA GPU",
    claim="On a Hopper GPU, box copies land the same bytes as asynchronous loads, and make "
    "attention faster on every shape.",
)
def on_hopper() -> Outcome:
    """Hopper's TMA is the counterpart of TDM, and cp.async that of the asynchronous load. Each
    fills one tile, which the kernel dumps, and then feeds the same consumers in tma_wgmma. TMA
    applies a 128-byte swizzle itself, which TDM cannot."""
    (dumps, _), (times, source) = evidence("box-bytes"), evidence("box-copy")
    shares = 100 * dumps.set_index(["view", "copy"])[["as_swizzled", "as_plain"]]
    shares = shares.set_axis(["% of bytes as swizzled", "% as plain rows"], axis="columns")
    rates = times.pivot_table("tflops", "shape", "label", sort=False).round().reset_index()
    box = times[times["label"] == "box"]
    return Outcome(
        evidence=[
            Exhibit("Dumps of one tile in shared memory", shares.round(1)),
            bars(f"A different GPU's evidence, {source}", rates, "TFLOP/s (measured)"),
            Exhibit(
                "Box copies' time over that of async loads", box[["shape", "ratio", "same_bits"]]
            ),
        ],
        conclusion=f"In the worst dump, {dumps['as_swizzled'].min():.1%} of the bytes follow "
        f"the swizzle. With box copies attention takes {extent(box['ratio'])} of the time, and "
        f"{box['same_bits'].sum()} of the {len(box)} outputs keep every bit.",
        holds=bool(
            (dumps["as_swizzled"] == 1).all()
            and (dumps["as_plain"] < 1).all()
            and times[["valid", "same_bits"]].all(axis=None)
            and (box["ratio_high"] < 1).all()
        ),
    )
