// What every header needs, written without the standard library, which NVRTC does not have.
#pragma once

#ifdef __CUDACC_RTC__
#define WB_DEVICE __device__ __forceinline__
#define WB_CONSTEXPR __device__ __forceinline__ constexpr
#else
#define WB_DEVICE __attribute__((device, always_inline)) inline
#define WB_CONSTEXPR __attribute__((host, device, always_inline)) constexpr
#endif
#define WB_UNROLL _Pragma("unroll")

namespace wb {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

// Element types only name a format: registers hold elements packed into dwords.
struct Half {
  u16 bits;
};
struct BFloat16 {
  u16 bits;
};
struct Float8 {  // E4M3, which has no infinity
  u8 bits;
#ifdef __gfx942__  // FNUZ: the bits of minus zero mean NaN.
  static constexpr int kLargest = 240;
  static constexpr bool kHasMinusZero = false;
#else  // OCP
  static constexpr int kLargest = 448;
  static constexpr bool kHasMinusZero = true;
#endif
};
using Float32 = float;

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <bool kFirst, class A, class B>
struct Selected {
  using Type = A;
};
template <class A, class B>
struct Selected<false, A, B> {
  using Type = B;
};
template <bool kFirst, class A, class B>
using Select = typename Selected<kFirst, A, B>::Type;

template <class T>
WB_CONSTEXPR T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
WB_CONSTEXPR T greater(T a, T b) {
  return a < b ? b : a;
}
template <class T>
WB_CONSTEXPR T clamp(T x, T low, T high) {
  return lesser(greater(x, low), high);
}
WB_CONSTEXPR int ceil_div(int a, int b) { return (a + b - 1) / b; }

// An element's place in a tile.
struct Position {
  u32 row, col;
};
WB_CONSTEXPR Position operator+(Position a, Position b) { return {a.row + b.row, a.col + b.col}; }

// A byte address in LDS. Keeping its constant part apart lets that become the instruction's
// immediate offset; in a plain sum the compiler gives each address a register of its own.
struct LdsAddress {
  u32 base, immediate;
  WB_CONSTEXPR LdsAddress(u32 base, u32 immediate = 0) : base(base), immediate(immediate) {}
  WB_CONSTEXPR u32 sum() const { return base + immediate; }
};

}  // namespace wb
