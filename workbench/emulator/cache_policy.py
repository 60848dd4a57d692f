"""How a memory instruction treats the caches, in the same terms on every target.

Sources: AMD's CDNA4 (9.1.10) and CDNA5 (4.1.1) manuals, and the memory models of GFX942 and
GFX125x in LLVM's AMDGPU usage guide.
"""

from typing import Literal, NamedTuple

from workbench.emulator.native import Definition
from workbench.emulator.syntax import Line
from workbench.targets import Target

Scope = Literal["wave", "compute_unit", "shader_engine", "device", "system"]
Reuse = Literal["regular", "non_temporal", "high_priority", "last_use", "write_back"]


class CachePolicy(NamedTuple):
    """An access is coherent within `scope`; a write-back or an invalidation reaches as far."""

    scope: Scope
    near: Reuse = "regular"  # the reuse that the near caches should expect
    far: Reuse = "regular"
    writes_back: bool = False
    invalidates: bool = False
    deferred: bool = False  # a cascading atomic has its scope only from the next release on
    non_volatile: bool = False  # ordinary write-backs and invalidations pass its lines over


# By sc1 and sc0.
_SC_SCOPES: dict[tuple[bool, bool], Scope] = {
    (False, False): "wave",
    (False, True): "compute_unit",
    (True, False): "device",
    (True, True): "system",
}
_SCOPES: dict[str, Scope] = {
    "SCOPE_CU": "compute_unit",
    "SCOPE_SE": "shader_engine",
    "SCOPE_DEV": "device",
    "SCOPE_SYS": "system",
}
# Near and far, by what follows TH_LOAD_, TH_STORE_ or TH_ATOMIC_.
_HINTS: dict[str, tuple[Reuse, Reuse]] = {
    "NT": ("non_temporal", "non_temporal"),
    "HT": ("high_priority", "high_priority"),
    "LU": ("last_use", "last_use"),
    "WB": ("high_priority", "write_back"),
    "NT_RT": ("non_temporal", "regular"),
    "RT_NT": ("regular", "non_temporal"),
    "NT_HT": ("non_temporal", "high_priority"),
    "NT_WB": ("non_temporal", "write_back"),
    "NT_RETURN": ("non_temporal", "non_temporal"),
    "CASCADE_NT": ("non_temporal", "non_temporal"),
}
# LLVM prints these two under another name where the scope is the system.
_BYPASSES = {"TH_LOAD_BYPASS": "TH_LOAD_LU", "TH_STORE_BYPASS": "TH_STORE_WB"}


def take_cache_policy(line: Line, definition: Definition, target: Target) -> CachePolicy:
    """Takes the modifiers that state it out of the line."""
    policy = _MEMORY_MODELS[target.isa.memory_model](line, definition)
    return policy._replace(non_volatile=line.flag("nv"))


def _from_sc_bits(line: Line, definition: Definition) -> CachePolicy:
    if definition.pipe == "smem":
        return CachePolicy("system" if line.flag("glc") else "wave")
    sc1, sc0 = line.flag("sc1"), line.flag("sc0")
    scope = _SC_SCOPES[sc1, sc0]
    if definition.access == "atomic":  # It runs in L2, and its sc0 asks for the old value.
        scope = "system" if sc1 else "device"
    return CachePolicy(scope, *_HINTS["NT"]) if line.flag("nt") else CachePolicy(scope)


def _from_scope_and_hint(line: Line, definition: Definition) -> CachePolicy:
    scope = _SCOPES[line.modifiers.pop("scope", "SCOPE_CU")]
    if definition.pipe == "smem" and scope == "compute_unit":
        scope = "wave"  # The scalar cache does not see the unit's vector stores.
    written = line.modifiers.pop("th", "")
    hint = _BYPASSES.get(written, written).split("_", 2)[-1]
    near, far = _HINTS.get(hint, ("regular", "regular"))
    return CachePolicy(scope, near, far, deferred=hint.startswith("CASCADE"))


_MEMORY_MODELS = {"sc_bits": _from_sc_bits, "scopes": _from_scope_and_hint}
