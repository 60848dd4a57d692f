"""What each instruction asks of the machine, in the scheduler's terms."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from workbench.emulator.operands import REGISTER_FILE
from workbench.model._scheduler import QUEUES
from workbench.model.devices import Device

Cost = dict[str, Any]
Row = Any  # a row of the emulator's instruction table

SCHEDULING_MODE = re.compile(r"hwreg\(HW_REG_WAVE_SCHED_MODE(?:, (\d+), (\d+))?\), (\w+)")
FREES_WAVE = 1 << 2

# The rate classes below are those of constants.toml; a device without a class takes `vector`.
RATE_CLASSES = {
    "vector_double_rate": """
        v_add_f32 v_sub_f32 v_subrev_f32 v_mul_f32 v_fma_f32 v_fmac_f32 v_fmaak_f32 v_fmamk_f32
        v_mov_b32 v_add_u32 v_sub_u32 v_subrev_u32 v_and_b32 v_or_b32 v_xor_b32 v_lshrrev_b32
    """,
    "vector_half_rate": """
        v_permlane16_swap_b32 v_permlane32_swap_b32 v_cvt_pk_fp8_f32 v_cvt_pk_bf8_f32
        v_cvt_sr_fp8_f32 v_cvt_sr_bf8_f32 v_cvt_sr_bf16_f32 v_cvt_scalef32_pk_fp8_f32
        v_cvt_scalef32_pk_bf8_f32 v_cvt_scalef32_sr_fp8_f32 v_cvt_scalef32_sr_bf8_f32
    """,
    "vector_quarter_rate": "v_mul_lo_u32 v_mul_hi_u32 v_mul_hi_i32",
}
RATES = {name: rate for rate, names in RATE_CLASSES.items() for name in names.split()}
PACKED_F32 = ("v_pk_add_f32", "v_pk_mul_f32", "v_pk_fma_f32")
BARRIER_KINDS = {
    "s_barrier": "barrier",
    "s_barrier_signal": "signal",
    "s_barrier_signal_isfirst": "signal",
    "s_barrier_wait": "await_barrier",
}


def matrix_cycles(row: Row, device: Device) -> int:
    m, n, k, bits = row.matrix_m, row.matrix_n, row.matrix_k, row.matrix_bits
    if row.matrix_blocks > 1:
        return int(device[f"matrix_{m}x{n}_blocks"])
    at_peak_rate = 2 * m * n * k * bits / 16 / device["matrix_flop_per_cycle"]
    return int(max(device["issue"], device.get(f"matrix_{m}x{n}x{k}_{bits}", at_peak_rate)))


def matrix_power(row: Row, device: Device) -> float:
    """The power that a busy cycle of this instruction draws, against bf16's."""
    if row.matrix_bits <= 8:
        return device["matrix_power_8_bits"]
    return device["matrix_power_f16"] if row.mnemonic.split("_")[-1] == "f16" else 1.0


class _Pricer:
    def __init__(self, table: pd.DataFrame, device: Device) -> None:
        self.device = device
        self.issue = device["issue"]
        # gfx9 leaves dependent instructions to s_nop; gfx1250 stalls them, and has its own pipes.
        self.interlocks = "vector_latency" in device.values
        self.matrix_holds_wave = self.interlocks and not any(map(_frees_wave, table["text"]))
        self.by_pipe: dict[str, Callable[[Row], Cost]] = {
            "salu": self.scalar,
            "smem": self.scalar_load,
            "valu": self.vector,
            "trans": self.trans,
            "matrix": self.matrix,
            "lds": self.lds,
            "vmem": self.memory,
            "tensor": self.tensor,
            "branch": self.branch,
            "barrier": self.barrier,
        }

    def price(self, row: Row) -> Cost:
        cost: Cost = {"kind": "alu", "hold": self.issue, "fetch": self.fetch(row)}
        if row.mnemonic == "s_endpgm":
            return cost | {"wait": [0] * len(QUEUES)}
        cost |= self.by_pipe.get(row.pipe, self.control)(row)
        if row.queue != "none":
            cost["queue"] = QUEUES.index(row.queue)
        limits = [getattr(row, f"wait_{queue}") for queue in QUEUES]
        if max(limits) >= 0:
            cost["wait"] = limits
        if self.interlocks:
            cost.setdefault("reads", row.reads)
            cost["writes"] = row.writes
        return cost

    def fetch(self, row: Row) -> float:
        window = self.device.get("fetch_bytes")
        straddles = window and row.pc % window + row.size > window
        return self.device["fetch_straddle"] if straddles else 0

    def scalar(self, row: Row) -> Cost:
        return {"scalar": self.device["scalar"]}

    def scalar_load(self, row: Row) -> Cost:
        return self.scalar(row) | {"kind": "scalar_load"}

    def control(self, row: Row) -> Cost:
        if row.mnemonic == "s_nop":
            return {"hold": self.issue * (row.immediate + 1)}
        if row.mnemonic == "s_setprio":
            return {"kind": "priority", "priority": row.immediate}
        return {"hold": 0} if row.mnemonic == "s_delay_alu" else {}

    def branch(self, row: Row) -> Cost:
        return {"hold": self.device["branch_not_taken"], "hold_taken": self.device["branch_taken"]}

    def barrier(self, row: Row) -> Cost:
        return {"kind": BARRIER_KINDS.get(row.mnemonic, "alu")}

    def vector(self, row: Row) -> Cost:
        name = row.mnemonic
        touches_scalars = any(at >= REGISTER_FILE for at, _ in (*row.reads, *row.writes))
        rate = RATES.get(name, "vector")
        if rate == "vector_double_rate" and (row.dpp or touches_scalars):
            rate = "vector"
        cycles = self.device.get(rate, self.device["vector"])
        selects = name == "v_cndmask_b32" and not row.text.startswith("v_cndmask_b32_e64")
        return {
            "vector": cycles,
            "select": self.device.get("shared_select") if selects else 0,
            "hold": max(self.issue, cycles),
            "latency": self.device.get("vector_latency"),
            "excludes_matrix": name in PACKED_F32 and "after_matrix" in self.device.values,
        }

    def trans(self, row: Row) -> Cost:
        cycles = self.device["trans"]
        if not self.interlocks:
            return {"vector": cycles, "hold": cycles}
        return {"vector": self.issue, "trans": cycles, "latency": self.device["trans_latency"]}

    def matrix(self, row: Row) -> Cost:
        cycles, holds_vector = matrix_cycles(row, self.device), self.device["matrix_holds_vector"]
        return {
            "matrix": cycles,
            "vector": cycles + holds_vector if row.matrix_bits >= 32 else min(holds_vector, cycles),
            "hold": cycles if self.matrix_holds_wave else self.issue,
            "latency": cycles + self.device.get("matrix_latency"),
            # An accumulator passes from one matrix instruction to the next without a wait.
            "reads": [at for at in row.reads if at not in row.writes] if self.interlocks else [],
        }

    def lds_bus(self, lane_bytes: int) -> float:
        return -(-self.device.target.wave_size * max(4, lane_bytes) // self.device["lds_bus_bytes"])

    def lds(self, row: Row) -> Cost:
        if row.access == "read":
            return {"kind": "lds", "send": self.lds_bus(4), "receive": self.lds_bus(row.lane_bytes)}
        data = max(4, row.lane_bytes)
        send = self.device.get(f"lds_send_{data}", self.lds_bus(4 + data))
        receive = self.lds_bus(data) if row.writes else 0
        return {"kind": "lds", "send": send, "hold": max(self.issue, send), "receive": receive}

    def memory(self, row: Row) -> Cost:
        if row.access == "none":
            return {}
        kind = "load" if row.access in ("read", "copy_to_lds") else "store"
        size = self.device.target.wave_size * max(4, row.lane_bytes)
        address = size / self.device["memory_bytes_per_cycle"]
        if row.mnemonic.startswith("scratch_") and row.lane_bytes > 4:
            address *= self.device.get("wide_scratch_factor", 1)
        return {
            "kind": kind,
            "hold": max(self.issue, size // self.device[f"{kind}_issue_bytes_per_cycle"]),
            "address": address,
            "uses_l1": True,
            "fills_lds": row.access == "copy_to_lds",
        }

    def tensor(self, row: Row) -> Cost:
        loads = row.access == "copy_to_lds"
        return {"kind": "load" if loads else "store", "fills_lds": loads}


def _frees_wave(text: str) -> bool:
    """Whether this sets the bit of SCHED_MODE that lets a wave run on behind its own WMMA."""
    match = SCHEDULING_MODE.search(text)
    if not match or not text.startswith("s_setreg_imm32_b32"):
        return False
    offset, width, value = int(match[1] or 0), int(match[2] or 32), int(match[3], 0)
    return bool((value % 2**width) << offset & FREES_WAVE)


def instruction_costs(table: pd.DataFrame, device: Device) -> list[Cost]:
    pricer = _Pricer(table, device)
    return [pricer.price(row) for row in table.itertuples(index=False)]


def lds_fixed_latency(device: Device) -> float:
    """What is left of a dependent ds_read_b32's time without its bus, bank and wait cycles."""
    word_bytes = 4 * device.target.wave_size
    bus = -(-word_bytes // device["lds_bus_bytes"])
    return device["lds_read_latency"] - 2 * bus - device.target.wave_size // 32 - device["issue"]
