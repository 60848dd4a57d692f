"""The choices that a user can make about a kernel, beside its pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass

from workbench.fmha.pipelines.lds_plans import FAULTY_LDS_PLANS, LDS_PLANS
from workbench.fmha.pipelines.tdm_padding import AMOUNTS, INTERVALS
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import suggestion, unknown_name

KnobValue = int | str
Knobs = Mapping[str, KnobValue]
RELAYOUTS = ("permlane", "bpermute", "bpermute2", "lds", "lds_wave")


@dataclass(frozen=True)
class Knob:
    name: str
    values: tuple[KnobValue, ...]
    meaning: str
    faulty: tuple[KnobValue, ...] = ()  # Wrong on purpose; the dispatcher never picks these.

    def read(self, given: object) -> KnobValue:
        """Takes the value or its text, as a command line gives it."""
        for value in self.values:
            if str(given) == str(value):
                return value
        choices = ", ".join(map(str, self.values))
        hint = suggestion(given, [value for value in self.values if isinstance(value, str)])
        raise WorkbenchError(f"{self.name}={given!r} is not one of {choices}{hint}")


def _with_faults(name: str, right: tuple[str, ...], faulty: tuple[str, ...], meaning: str) -> Knob:
    return Knob(name, right + faulty, meaning, faulty)


KNOBS = {
    knob.name: knob
    for knob in (
        Knob("m0", (16, 32, 64, 128, 256), "query rows of a workgroup"),
        Knob("n0", (32, 64, 80, 96, 128), "keys of one iteration"),
        Knob("buffers", (1, 2), "copies of the K and V tiles in LDS"),
        Knob("lds_plan", LDS_PLANS, "where Q, K and V lie in one buffer", FAULTY_LDS_PLANS),
        Knob("consumers", (2, 3), "warpgroups that multiply, with 64 query rows each"),
        Knob("stages", (2, 3, 4), "slots that the producer fills ahead, for each of K and V"),
        Knob("copy", ("box", "async"), "whether the producer uses TMA or cp.async"),
        Knob("q_in", ("registers", "lds"), "where wgmma reads Q"),
        Knob("turns", ("taken", "free"), "whether warpgroups start their products in turn"),
        Knob("k_tile", ("whole", "slices"), "whether LDS holds all of K's depth, or 32 at a time"),
        Knob("waits", ("counted", "drain"), "whether a wait leaves later copies in flight"),
        Knob("swizzle", ("xor", "none"), "the layout that asynchronous loads write"),
        Knob("k_pad", AMOUNTS, "bytes that TDM leaves free in K and Q"),
        Knob("k_pad_every", INTERVALS, "bytes of K and Q from one pad to the next"),
        Knob("v_pad", AMOUNTS, "bytes that TDM leaves free in V"),
        Knob("v_pad_every", INTERVALS, "bytes of V from one pad to the next"),
        _with_faults("padding", ("shared", "none"), ("writer_only",), "who knows of the pads"),
        _with_faults("strides", ("descriptor",), ("shape", "swizzled"), "TDM's source of strides"),
        _with_faults("v_distribution", ("tile_major",), ("scattered",), "which wave copies a row"),
        _with_faults("p_order", ("by_keys",), ("by_rows",), "the order of P's fragments for PV"),
        _with_faults("sink_plan", ("kept",), ("ignored", "late_jump"), "what is done with sinks"),
        _with_faults("relayout", RELAYOUTS, ("none",), "how fp8 P gets from QK's lanes to PV's"),
        Knob("warp_id", ("cached", "recomputed"), "where a copy gets its wave's number from"),
    )
}


def read_knobs(given: Mapping[str, object]) -> dict[str, KnobValue]:
    """A knob that is None is left to the dispatcher."""
    for name in given:
        if name not in KNOBS:
            raise WorkbenchError(unknown_name("knob", name, KNOBS))
    return {name: KNOBS[name].read(value) for name, value in given.items() if value is not None}


def name_suffixes(chosen: Knobs, usual: Knobs) -> list[str]:
    """What a kernel's name says of the knobs that are not at their usual value."""
    return [f"{name}_{value}" for name, value in chosen.items() if value != usual[name]]
