"""sm_90's own pipeline, `tma_wgmma`: what it serves, and its launch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.api.kernel import Kernel
from workbench.backends.cuda.runtime import attribute, inventory
from workbench.backends.device_arrays import is_borrowed
from workbench.backends.interface import Extent, TensorMap
from workbench.fmha.pipelines.base import Pipeline, check_lds, element_policy
from workbench.fmha.pipelines.binding import can_vectorise
from workbench.fmha.pipelines.knobs import Knobs, name_suffixes
from workbench.fmha.pipelines.tile_variant import TileVariant, kernel_name
from workbench.fmha.pipelines.tiles import ELEMENT_BYTES, Tile
from workbench.fmha.pipelines.variant import Binding
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Array, Tensors
from workbench.fmha.reference.forward import Rows
from workbench.support.errors import Unsupported
from workbench.targets import Feature, Target, targets_with

_GROUP_ROWS, _GROUP_WAVES = 64, 4
_PANEL_COLS = 64
_BARRIER_BYTES = 256
_LANE_REGISTERS = 512
_PRODUCER_REGISTERS = {"box": 24, "async": 40}  # As in kernels/attention/tile_queue.hpp.
_WORKING_REGISTERS = 32
_SXM_MULTIPROCESSORS = 132
_L2_SHARE_BYTES = 16 << 20  # Of K and V that the heads of one section read.
# The keys of a tile by head size, for two and for three consumers: the fastest on an H100.
_KEYS = {2: {64: 128, 128: 128, 192: 96, 256: 64}, 3: {64: 128, 128: 64, 192: 80, 256: 64}}
# Up to these lengths, the smaller jobs of two consumers waste less.
_SHORT_QUERIES = {64: 256, 128: 1024, 192: 1024, 256: 1024}


@dataclass(frozen=True)
class TmaVariant(TileVariant):
    @property
    def entry(self) -> str:
        maps = ", ".join(f"const __grid_constant__ wb::arch::TensorMap {name}" for name in "qkv")
        return (
            f"fmha_fwd_tma_wgmma({maps},\n"
            "    const wb::JobArguments jobs, const wb::AttentionArguments args"
            " WB_STAMP_PARAMETER) {\n"
            "  WB_STAMP_BEGIN();\n"
            "  wb::tma_wgmma<Policy>({q, k, v}, jobs, args);\n"
            "}\n"
        )

    def compile(self, defines: Mapping[str, object] | None = None) -> Kernel:
        if "WB_DUMP_LDS" in (defines or {}):
            raise Unsupported("a dump needs a barrier of all waves, and tma_wgmma has none")
        return super().compile(defines)

    def bind(self, problem: Problem, tensors: Tensors) -> Binding:
        p, tile = problem, self.tile
        forwards = {name: _forwards(name, getattr(tensors, name)) for name in "qkv"}
        grid, block, args, lds = super().bind(p, replace(tensors, **forwards))
        rows = {"q": tile.m0, "k": tile.n0, "v": tile.n0}
        kv_bytes = max(p.max_s_k, 1) * (p.d + p.d_v) * ELEMENT_BYTES
        section = max(_L2_SHARE_BYTES // kv_bytes, 1) * (p.h // p.h_k)
        own = {
            **{f"{name}_map": _tensor_map(name, args, rows[name]) for name in "qkv"},
            "tickets": np.zeros(1, np.uint32),
            "batches": np.uint32(p.b),
            "heads_per_section": np.uint32(min(section, p.b * p.h)),
            "queries": np.int32(p.max_s_q),
            "keys": np.int32(p.max_s_k),
        }
        jobs = grid[0] * grid[1] * grid[2]
        return Binding((min(jobs, _multiprocessors()), 1, 1), block, own | args, lds)

    def rows(self, problem: Problem, workgroup: Extent) -> list[Rows]:
        raise Unsupported("the workgroups of tma_wgmma take their rows as they run")


class TmaWgmma(Pipeline):
    name = "tma_wgmma"
    targets = targets_with(Feature.BOX_COPIES | Feature.GROUP_MATRIX)
    # A box ends only where its tensor does, so it would bring in padding and other sequences.
    features = frozenset({"mask", "sink_keys", "sink_logits", "lse"})
    knobs = ("n0", "consumers", "stages", "copy", "q_in", "turns")
    key_counts = (64, 80, 96, 128)  # The widths in kernels/arch/sm_90/wgmma.hpp.

    def tiles(self, target: Target, d: int, d_v: int, knobs: Knobs) -> list[Tile]:
        d, d_v = max(d, _PANEL_COLS), max(d_v, _PANEL_COLS)

        def tile(consumers: int, longest_query: int | None = None) -> Tile:
            m0, n0 = consumers * _GROUP_ROWS, int(knobs.get("n0", _KEYS[consumers][d]))
            waves = (1 + consumers) * _GROUP_WAVES
            return Tile(m0, n0, d, d_v, n0, d, waves, (_GROUP_ROWS, n0, 16), longest_query)

        if "consumers" in knobs:
            return [tile(int(knobs["consumers"]))]
        return [tile(2, _SHORT_QUERIES[d]), tile(3), tile(2)]

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> TileVariant:
        if not can_vectorise(problem):
            raise Unsupported("needs head sizes that are multiples of 8")
        spare = _spare_registers(tile, str(knobs.get("copy", "box")))
        usual: Knobs = {
            "stages": 2,
            "copy": "box",
            "q_in": "registers" if spare >= tile.d // 4 else "lds",
            "turns": "taken",
        }
        chosen = {name: knobs.get(name, value) for name, value in usual.items()}
        stages, q_in_registers = int(chosen["stages"]), chosen["q_in"] == "registers"
        lds_bytes = tile.q_bytes + stages * (tile.k_bytes + tile.v_bytes) + _BARRIER_BYTES
        check_lds(target, lds_bytes)
        if spare < (tile.d // 4 if q_in_registers else 0):
            raise Unsupported("its tiles do not fit in a consumer's registers")
        policy: dict[str, bool | int | str] = {
            "Element": element_policy(problem)["Element"],
            "Copier": f"{str(chosen['copy']).title()}Copier",
            **{"kM0": tile.m0, "kN0": tile.n0, "kD": tile.d, "kN1": tile.n1},
            "kStages": stages,
            "kQInRegisters": q_in_registers,
            "kTakeTurns": chosen["turns"] == "taken",
            "kScaleSign": -1 if problem.scale < 0 else 1,
            "kVectorised": True,
        }
        suffixes = name_suffixes(chosen, usual)
        name = kernel_name(problem, self.name, tile, suffixes)
        resolved = {"n0": tile.n0, "consumers": tile.m0 // _GROUP_ROWS, **chosen}
        return TmaVariant(name, self.name, target.name, tile, resolved, policy, 1)


def _spare_registers(tile: Tile, copy: str) -> int:
    """Of a consumer's lane. Four lanes share two rows of S and O in floats, and of P in halves."""
    consumers = tile.m0 // _GROUP_ROWS
    launched = _LANE_REGISTERS // (1 + consumers) // 8 * 8 * (1 + consumers)
    own = (launched - _PRODUCER_REGISTERS[copy]) // consumers // 8 * 8
    return own - _WORKING_REGISTERS - (tile.n0 + tile.n1) // 2 - tile.n0 // 4


def _forwards(name: str, array: Array) -> Any:
    """A tensor map has no negative strides."""
    if min(array.strides) >= 0:
        return array
    if is_borrowed(array):
        raise Unsupported(f"tma_wgmma cannot step backwards through {name}; name another pipeline")
    return array.copy(order="C")


def _tensor_map(name: str, args: dict[str, Any], rows: int) -> TensorMap | bytes:
    """An empty tensor has no map, and the kernel copies nothing from it."""
    array: Array = args[name]
    if not array.size:
        return bytes(TensorMap.BYTES)
    steps = [int(args[f"{name}_{axis}_stride"]) for axis in ("batch", "head", "row", "col")]
    return TensorMap(array, tuple(s * array.itemsize for s in steps), (1, 1, rows, _PANEL_COLS))


def _multiprocessors() -> int:
    gpus = [gpu for gpu in inventory().gpus if gpu.target in TmaWgmma.targets]
    return attribute(gpus[0].ordinal, "MULTIPROCESSOR_COUNT") if gpus else _SXM_MULTIPROCESSORS
