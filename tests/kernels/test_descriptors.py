"""The tile library's descriptors and LDS layouts, against NumPy's view of the same indices."""

import numpy as np
import pytest

import workbench as wb
from workbench.support.errors import CompileError

PRELUDE = '#include "tile/lds_layout.hpp"\nusing namespace wb;\n'
MATRIX = "strided(tuple(Number<8>{}, Number<128>{}), tuple(Number<128>{}, Number<1>{}))"


def evaluate(body, count, /, **scalars):
    """Runs `body`, which sets out[i], for each i below count."""
    parameters = "".join(f", int {name}" for name in scalars)
    kernel = wb.compile(
        f"{PRELUDE}WB_KERNEL(64, 1) evaluate(i64 *out{parameters}) {{\n"
        f"  const u32 i = arch::block_id(0) * 64 + arch::thread_id();\n"
        f"  if (i < {count}) {{ {body} }}\n}}"
    )
    out = np.full(count, -7, np.int64)
    kernel.launch(-(-count // 64), 64, [out, *map(np.int32, scalars.values())])
    return out


def test_lengths_mix_compile_time_and_run_time():
    body = """
      const auto rows = strided(tuple(count, Number<24>{}), tuple(pitch, Number<1>{}));
      const auto split = unmerge<1>(rows, Number<3>{}, Number<8>{});
      const auto joined = merge<0>(split);
      static_assert(!kIsNumber<decltype(joined.length<0>())>);
      static_assert(kSame<decltype(joined.length<1>()), Number<8>>);
      static_assert(kSame<decltype(merge<1>(split).length<1>()), Number<24>>);
      out[i] = i < joined.length<0>() * 8 ? i64(joined.offset({i / 8, i % 8})) : -1;
    """
    found = evaluate(body, 128, count=5, pitch=40)
    assert found[:120].tolist() == np.arange(200).reshape(5, 40)[:, :24].ravel().tolist()
    assert (found[120:] == -1).all()


def test_padding_is_not_contained():
    body = """
      const auto rows = strided(tuple(count, width), tuple(width, Number<1>{}));
      const auto tile = pad<1>(pad<0>(rows, Number<8>{}), Number<16>{});
      static_assert(kSame<decltype(merge<0>(tile).length<0>()), Number<128>>);
      out[i] = merge<0>(tile).contains({i});
    """
    wanted = np.pad(np.ones((5, 11)), ((0, 3), (0, 5)))
    assert (evaluate(body, 128, count=5, width=11).reshape(8, 16) == wanted).all()


def test_strides_come_from_unit_vectors_not_from_lengths():
    body = """
      const auto head = strided(tuple(rows, Number<128>{}), tuple(pitch, Number<1>{}));
      const auto groups = unmerge<1>(head, Number<16>{}, Number<8>{});
      const auto far = strided(tuple(rows), tuple(i64(pitch) << 30));
      const i64 found[] = {stride<0>(head), stride<1>(head), stride<1>(groups),
                           stride<0>(swizzle<0, 1, 16>(groups)), far.offset({3})};
      WB_UNROLL for (int k = 0; k < 5; ++k) if (i == k) out[i] = found[k];
    """
    # After the swizzle a unit step also moves one group sideways: it is no longer a stride.
    assert evaluate(body, 5, rows=9, pitch=256).tolist() == [256, 1, 8, 264, 3 << 38]


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        (f"unmerge<1>({MATRIX}, Number<5>{{}}, Number<24>{{}})", "do not multiply back"),
        (f"unmerge<1>({MATRIX}, n, Number<24>{{}})", "inner does not divide"),
        (f"unmerge<1>({MATRIX}, Number<3>{{}}, n)", "outer does not divide"),
        (f"swizzle<0, 1, 256>({MATRIX})", "period does not divide"),
        ("strided(tuple(n, n), tuple(n))", "each length needs one stride"),
    ],
)
def test_inconsistent_descriptors_do_not_compile(expression, complaint):
    with pytest.raises(CompileError, match=complaint):
        wb.compile(f"{PRELUDE}WB_KERNEL(64, 1) bad(int n) {{ (void){expression}; }}")


def test_swizzled_layout_moves_groups_by_xor_with_the_row():
    body = "out[i] = SwizzledLayout<Half, 64, 256, 8, 32>::offset({i / 256, i % 256});"
    row, col = np.indices((64, 256))
    wanted = 2 * (row * 256 + (col // 8 ^ row % 32) * 8 + col % 8)
    assert (evaluate(body, 64 * 256).reshape(64, 256) == wanted).all()


@pytest.mark.parametrize(
    "layout",
    [
        "SwizzledLayout<Half, 64, 192, 8, 8>",
        "SwizzledLayout<Half, 32, 64, 16, 4>",
        "PadChunkLayout<Half, 128, 32, 1024>",
    ],
)
def test_a_copy_puts_each_piece_where_the_reader_looks(layout):
    body = f"""
      using Layout = {layout};
      const u32 piece = i % (Layout::kRows * Layout::kCols / 8), chunk = piece / 64;
      const Position at = Layout::source<1024>(chunk, piece % 64 * 16);
      const bool agree = Layout::offset(at) == Layout::chunk_offset<1024>(chunk) + piece % 64 * 16;
      out[i] = agree && at.row < Layout::kRows && at.col < Layout::kCols;
    """
    assert (evaluate(body, 1536) == 1).all()
