"""Small Triton kernels, as a user's module would hold them."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

# Triton 3.7's compiler crashes on a descriptor from the host for gfx1250.
DESCRIPTOR_TARGETS = ["gfx950", *([] if triton.__version__.startswith("3.7") else ["gfx1250"])]


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + at, at < n).to(tl.float32) + tl.load(y + at, at < n).to(tl.float32)
    tl.store(out + at, total, at < n)


@triton.jit
def accumulate(total, x, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + at, tl.load(total + at, at < n) + tl.load(x + at, at < n), at < n)


@triton.jit
def gather_rows(table, out, WIDTH: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, WIDTH)
    source = tl.load(table + row).to(tl.pointer_type(tl.float32))
    tl.store(out + row * WIDTH + at, tl.load(source + at))


@triton.jit
def copy_tile(source, out, row, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    at = tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    tl.store(out + at, source.load([row, 0]))


@triton.jit
def show(x, limit):
    value = tl.load(x + tl.program_id(0))
    tl.device_assert(value < limit, "the value is too large")
    tl.device_print("value", value)


@gluon.jit
def double(x, LANES: gl.constexpr):
    at = gl.arange(0, LANES, gl.BlockedLayout([1], [LANES], [1], [0]))
    gl.store(x + at, 2 * gl.load(x + at))


@triton.jit
def racy(x):
    """Both waves write the same LDS, each with values of its own."""
    values = tl.load(x + tl.arange(0, 128))
    tl.inline_asm_elementwise(
        "v_mov_b32 $0, 0\nds_write_b32 $0, $1", "=&v,v", [values], tl.int32, False, 1
    )
    tl.store(x, tl.sum(values))
