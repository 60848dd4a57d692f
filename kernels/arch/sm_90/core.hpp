// sm_90 (H100, H200), in inline PTX so that NVRTC needs no CUDA headers.
// arch.hpp describes the interface.
#pragma once

#include "arch/base.hpp"

// A multiprocessor has four SIMDs, so 128 threads put one wave on each.
#define WB_BLOCKS(threads, waves_per_simd) ((waves_per_simd * 128 + threads - 1) / threads)
#define WB_KERNEL(threads, waves_per_simd) \
  extern "C" __global__ __launch_bounds__(threads, WB_BLOCKS(threads, waves_per_simd)) void

namespace wb::arch {

constexpr int kWaveSize = 32;
constexpr int kBankRowBytes = 128;  // 32 banks of 4 bytes
// ldmatrix takes one 8 x 8 block in each pass over the banks.
WB_CONSTEXPR int transposed_width(int) { return 8; }

constexpr float kInfinity = __builtin_bit_cast(float, 0x7f800000);

template <class T, int N>
struct alignas(sizeof(T) * N) Vector {
  T at[N];
  WB_CONSTEXPR T& operator[](int i) { return at[i]; }
  WB_CONSTEXPR T operator[](int i) const { return at[i]; }
};

WB_DEVICE u32 thread_id() {
  u32 id;
  asm("mov.u32 %0, %%tid.x;" : "=r"(id));
  return id;
}
WB_DEVICE u32 lane_id() { return thread_id() % kWaveSize; }
WB_DEVICE u32 block_id(int axis) {
  u32 x, y, z;
  asm("mov.u32 %0, %%ctaid.x; mov.u32 %1, %%ctaid.y; mov.u32 %2, %%ctaid.z;"
      : "=r"(x), "=r"(y), "=r"(z));
  return axis == 0 ? x : axis == 1 ? y : z;
}
WB_DEVICE bool any_lane(bool condition) {
  u32 lanes;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }"
               : "=r"(lanes)
               : "r"(u32(condition)));
  return lanes != 0;
}
WB_DEVICE u32 from_lane_xor(u32 x, u32 distance) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(x) : "r"(distance));
  return x;
}
WB_DEVICE u32 from_lane(u32 x, u32 lane) {
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(x) : "r"(lane));
  return x;
}
// The shuffle tells the compiler that the whole wave shares the value.
WB_DEVICE u32 wave_id() { return from_lane(thread_id() / kWaveSize, 0); }
WB_DEVICE u32 opaque(u32 x) {
  asm volatile("" : "+r"(x));
  return x;
}
WB_DEVICE void keep_order() {}  // ptxas schedules for itself.
WB_DEVICE void keep_all_order() {}
WB_DEVICE void settle(u32) {}
template <int kPriority>
WB_DEVICE void set_priority() {}
// Not bar.sync, which promises that all waves come to the same instruction.
WB_DEVICE void sync() { asm volatile("barrier.sync 0;" ::: "memory"); }
WB_DEVICE void sync_wave() { asm volatile("bar.warp.sync -1;" ::: "memory"); }

#define WB_PTX_UNARY(name, Result, out, Input, in, text) \
  WB_DEVICE Result name(Input x) {                       \
    Result y;                                            \
    asm(text " %0, %1;" : out(y) : in(x));               \
    return y;                                            \
  }
WB_PTX_UNARY(exp2, float, "=f", float, "f", "ex2.approx.ftz.f32")
WB_PTX_UNARY(log2, float, "=f", float, "f", "lg2.approx.ftz.f32")
WB_PTX_UNARY(reciprocal, float, "=f", float, "f", "rcp.approx.ftz.f32")
WB_PTX_UNARY(magnitude, float, "=f", float, "f", "abs.f32")
WB_PTX_UNARY(as_bits, u32, "=r", float, "f", "mov.b32")
WB_PTX_UNARY(as_float, float, "=f", u32, "r", "mov.b32")
WB_PTX_UNARY(half_to_float, float, "=f", u16, "h", "cvt.f32.f16")
#undef WB_PTX_UNARY

WB_DEVICE float maximum(float a, float b) {
  asm("max.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
WB_DEVICE float fma(float a, float b, float c) {
  asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c) : "f"(a), "f"(b));
  return c;
}
template <class Element>
WB_DEVICE u32 pack(float low, float high) {
  u32 pair;
  if constexpr (kSame<Element, Half>)
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  else
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
template <class Element>
WB_DEVICE float to_float(u16 bits) {
  return kSame<Element, Half> ? half_to_float(bits) : as_float(u32(bits) << 16);
}
WB_DEVICE u32 low_halves(u32 a, u32 b) { return (a & 0xffff) | b << 16; }
WB_DEVICE u32 high_halves(u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); }

// There is no range check in hardware, so each access makes its own.
struct GlobalSpan {
  char* base;
  u32 bytes;
  WB_DEVICE GlobalSpan(const void* base, u32 bytes) : base((char*)base), bytes(bytes) {}

  template <class T>
  WB_DEVICE T get(u32 offset) const {
    T x = {};
    if (offset < bytes) x = *(const T*)(base + offset);
    return x;
  }
  template <class T>
  WB_DEVICE void put(u32 offset, T x) const {
    if (offset < bytes) *(T*)(base + offset) = x;
  }
};
template <int kDwords>
WB_DEVICE Vector<u32, kDwords> load(GlobalSpan span, u32 offset) {
  return span.get<Vector<u32, kDwords>>(offset);
}
template <int kDwords>
WB_DEVICE void store(GlobalSpan span, u32 offset, Vector<u32, kDwords> x) {
  span.put(offset, x);
}
WB_DEVICE u16 load_short(GlobalSpan span, u32 offset) { return span.get<u16>(offset); }
WB_DEVICE void store_short(GlobalSpan span, u32 offset, u16 x) { span.put(offset, x); }
template <class T>
WB_DEVICE T load_uniform(const T* address) {
  return *address;
}

template <int kBytes>
WB_DEVICE u32 allocate_lds() {
  static __shared__ __align__(1024) char bytes[kBytes];
  u64 address;
  asm("cvta.to.shared.u64 %0, %1;" : "=l"(address) : "l"(bytes));
  return u32(address);
}
template <int kDwords>
WB_DEVICE Vector<u32, kDwords> lds_read(LdsAddress address) {
  static_assert(kDwords == 1 || kDwords == 2 || kDwords == 4);
  Vector<u32, kDwords> x;
  if constexpr (kDwords == 4)
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(address.sum())
                 : "memory");
  else if constexpr (kDwords == 2)
    asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];"
                 : "=r"(x[0]), "=r"(x[1])
                 : "r"(address.sum())
                 : "memory");
  else
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(x[0]) : "r"(address.sum()) : "memory");
  return x;
}
template <int kDwords>
WB_DEVICE void lds_write(LdsAddress address, Vector<u32, kDwords> x) {
  static_assert(kDwords == 1 || kDwords == 2 || kDwords == 4);
  if constexpr (kDwords == 4)
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address.sum()), "r"(x[0]),
                 "r"(x[1]), "r"(x[2]), "r"(x[3])
                 : "memory");
  else if constexpr (kDwords == 2)
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address.sum()), "r"(x[0]), "r"(x[1])
                 : "memory");
  else
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(address.sum()), "r"(x[0]) : "memory");
}

// Lane l's bytes land at wave_address + l * kCopyBytes. Outside the span they are zeros.
constexpr int kCopyBytes = 16;
// ptxas puts three empty reads before each cp.async that follows an ldmatrix.
constexpr bool kSpreadsCopies = false;
WB_DEVICE void copy_to_lds(u32 wave_address, GlobalSpan span, u32 offset) {
  asm volatile(
      "{ .reg .pred outside; setp.ge.u32 outside, %2, %3;"
      "  cp.async.cg.shared.global [%0], [%1], 16, outside; }" ::"r"(wave_address +
                                                                     lane_id() * kCopyBytes),
      "l"(span.base + offset), "r"(offset), "r"(span.bytes)
      : "memory");
}
// cp.async is counted in groups, and a tile's copy is one group.
WB_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
WB_CONSTEXPR int copy_wait_units(int) { return 1; }
template <int kLeft>
WB_DEVICE void wait_for_copies_and_sync() {
  asm volatile("cp.async.wait_group %0; barrier.sync 0;" ::"n"(kLeft) : "memory");
}

// Two m16n8k16 side by side. Queries are the hardware's A operand; a lane holds two of them.
template <class ElementType, int kSize>
struct Mma {
  static_assert(kSize == 16, "mma.sync tiles have 16 rows");
  using Element = ElementType;
  using Wide = Mma;
  static constexpr int kRows = 16, kCols = 16, kDepth = 16, kRowsPerLane = 2;

  struct OperandLayout {
    static constexpr int kElements = 8, kRun = 2;
    static WB_CONSTEXPR Position of_lane(u32 lane) { return {lane / 4, lane % 4 * 2}; }
    static WB_CONSTEXPR Position of_element(u32 e) { return {e / 2 % 2 * 8, e / 4 * 8 + e % 2}; }
  };
  using AccumulatorLayout = OperandLayout;
  using Operand = Vector<u32, 4>;
  using Accumulator = Vector<float, 8>;

  static WB_CONSTEXPR int row_slot(int e) { return e / 2 % 2; }
  static WB_CONSTEXPR u32 chained_depth(u32 col) { return col; }

  static WB_DEVICE Accumulator multiply(Operand rows, Operand cols, Accumulator c) {
#define WB_MMA(type)                                                                        \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                       \
               ".f32 "                                                                      \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
               : "+f"(c[4 * n]), "+f"(c[4 * n + 1]), "+f"(c[4 * n + 2]), "+f"(c[4 * n + 3]) \
               : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(cols[n]),      \
                 "r"(cols[n + 2]))
    WB_UNROLL for (int n = 0; n < 2; ++n) {
      if constexpr (kSame<Element, Half>)
        WB_MMA("f16");
      else
        WB_MMA("bf16");
    }
#undef WB_MMA
    return c;
  }

  template <class Op>
  static WB_DEVICE float across_row(float x, Op op) {
    WB_UNROLL for (int distance = 1; distance <= 2; ++distance) {
      x = op(x, as_float(from_lane_xor(as_bits(x), distance)));
    }
    return x;
  }

  // Each 8 lanes give the row addresses of the 8 x 8 block that fills one register. The blocks come
  // in the order in which multiply() needs its columns, or it would move registers each time.
  template <class AddressOf>
  static WB_DEVICE Operand read(AddressOf address_of) {
    Operand x;
    asm volatile(
        "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %2, %1, %3}, [%4];"
        : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
        : "r"(address_of(Position{lane_id() / 16 * 8 + lane_id() % 8, lane_id() & 8}, {}).sum())
        : "memory");
    return x;
  }
  template <class AddressOf>
  static WB_DEVICE Operand read_transposed(AddressOf address_of) {
    Operand x;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %2, %1, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(address_of(Position{lane_id() % 16, lane_id() / 16 * 8}, {}).sum())
                 : "memory");
    return x;
  }
};

}  // namespace wb::arch
