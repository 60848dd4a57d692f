// wgmma: a warpgroup multiplies 64 rows by a tile in shared memory, asynchronously. Each wave's 16
// rows lie in its registers as they do for Mma. See the PTX ISA, "Asynchronous Warpgroup Level
// Matrix Multiply-Accumulate Instructions".
#pragma once

#include "arch/sm_90/core.hpp"

namespace wb::arch {

// Rows of 128 bytes under the 128-byte swizzle, from a multiple of 1024 on.
struct MatrixDescriptor {
  u32 low;

  // Only a transposed operand spans several panels of such rows in one instruction.
  static WB_DEVICE MatrixDescriptor at(u32 lds, u32 panel_bytes) {
    return {lds / 16 | panel_bytes / 16 << 16};
  }
  WB_DEVICE MatrixDescriptor operator+(u32 bytes) const { return {low + bytes / 16}; }
  WB_DEVICE u64 bits() const {
    constexpr u32 kEightRows = 1024 / 16, kSwizzle128 = 1 << 30;
    u64 both;
    asm("mov.b64 %0, {%1, %2};" : "=l"(both) : "r"(low), "n"(kEightRows | kSwizzle128));
    return both;
  }
};

// Before the first product that reads registers which other instructions wrote.
WB_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
WB_DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kGroupsLeft>
WB_DEVICE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kGroupsLeft) : "memory");
}

// The compiler takes a product to be over when it is issued. This ties every use of the sums to
// its own side of a fence or a wait.
template <int kBlocks>
WB_DEVICE void pin(Vector<float, 8> (&sums)[kBlocks]) {
  WB_UNROLL for (int i = 0; i < 8 * kBlocks;
                 ++i) asm volatile("" : "+f"(sums[i / 8][i % 8])::"memory");
}

// An instruction names every register, so each width has its own list.
#define WB_TIED(i)                                                                          \
  "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3]), "+f"(sums[i][4]), \
      "+f"(sums[i][5]), "+f"(sums[i][6]), "+f"(sums[i][7])
#define WB_SUMS_64                           \
  "%0, %1, %2, %3, %4, %5, %6, %7"           \
  ", %8, %9, %10, %11, %12, %13, %14, %15"   \
  ", %16, %17, %18, %19, %20, %21, %22, %23" \
  ", %24, %25, %26, %27, %28, %29, %30, %31"
#define WB_SUMS_80 WB_SUMS_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define WB_SUMS_96 WB_SUMS_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define WB_SUMS_128                          \
  WB_SUMS_96                                 \
  ", %48, %49, %50, %51, %52, %53, %54, %55" \
  ", %56, %57, %58, %59, %60, %61, %62, %63"
#define WB_SUMS_256                                  \
  WB_SUMS_128                                        \
  ", %64, %65, %66, %67, %68, %69, %70, %71"         \
  ", %72, %73, %74, %75, %76, %77, %78, %79"         \
  ", %80, %81, %82, %83, %84, %85, %86, %87"         \
  ", %88, %89, %90, %91, %92, %93, %94, %95"         \
  ", %96, %97, %98, %99, %100, %101, %102, %103"     \
  ", %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119" \
  ", %120, %121, %122, %123, %124, %125, %126, %127"
#define WB_TIED_64 WB_TIED(0), WB_TIED(1), WB_TIED(2), WB_TIED(3)
#define WB_TIED_80 WB_TIED_64, WB_TIED(4)
#define WB_TIED_96 WB_TIED_80, WB_TIED(5)
#define WB_TIED_128 WB_TIED_96, WB_TIED(6), WB_TIED(7)
#define WB_TIED_256                                                                        \
  WB_TIED_128, WB_TIED(8), WB_TIED(9), WB_TIED(10), WB_TIED(11), WB_TIED(12), WB_TIED(13), \
      WB_TIED(14), WB_TIED(15)

#define WB_WGMMA(n, type, operands, ...)                                                        \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {" WB_SUMS_##n \
               "}, " operands ";"                                                               \
               : WB_TIED_##n                                                                    \
               : __VA_ARGS__)
#define WB_TYPED(n, ...)              \
  if constexpr (kSame<Element, Half>) \
    WB_WGMMA(n, "f16", __VA_ARGS__);  \
  else                                \
    WB_WGMMA(n, "bf16", __VA_ARGS__)
// The arguments after the width are the numbers of the operands that follow the sums.
#define WB_WIDTH(n, a, b, c, d, e, f, g, h)                                                 \
  if constexpr (16 * kBlocks == n) {                                                        \
    if constexpr (kSame<Rows, MatrixDescriptor>) {                                          \
      WB_TYPED(n, a ", " b ", " c ", " d ", 1, 0, " e, "l"(rows.bits()), "l"(cols.bits()),  \
               "n"(int(kAdd)), "n"(kSign), "n"(int(kTransposed)));                          \
    } else {                                                                                \
      WB_TYPED(n, "{" a ", " b ", " c ", " d "}, " e ", " f ", " g ", 1, " h, "r"(rows[0]), \
               "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "l"(cols.bits()), "n"(int(kAdd)),  \
               "n"(kSign), "n"(int(kTransposed)));                                          \
    }                                                                                       \
  } else

// sums = kSign * rows x cols (+ sums, with kAdd), over a depth of 16. `rows` is an Mma operand or a
// descriptor. `cols` is [col][depth] in shared memory, or [depth][col] with kTransposed.
template <class Element, bool kAdd, int kSign, bool kTransposed, int kBlocks, class Rows>
WB_DEVICE void start_product(Vector<float, 8> (&sums)[kBlocks], Rows rows, MatrixDescriptor cols) {
  // clang-format off
  WB_WIDTH(64, "%32", "%33", "%34", "%35", "%36", "%37", "%38", "%39")
  WB_WIDTH(80, "%40", "%41", "%42", "%43", "%44", "%45", "%46", "%47")
  WB_WIDTH(96, "%48", "%49", "%50", "%51", "%52", "%53", "%54", "%55")
  WB_WIDTH(128, "%64", "%65", "%66", "%67", "%68", "%69", "%70", "%71")
  WB_WIDTH(256, "%128", "%129", "%130", "%131", "%132", "%133", "%134", "%135")
  static_assert(kBlocks == 0, "no register list for this width");
  // clang-format on
}

}  // namespace wb::arch
