// Vector moves, bit operations and integer arithmetic.
#include "isa/bits.hpp"
#include "isa/signature.hpp"

namespace emulator {
namespace {

constexpr Traits kMove{.flow = Flow::move};
constexpr Traits kPermute{.flow = Flow::permute};
constexpr Traits kKeepsHalf{.keeps_half = true};

template <class Function>
Traits clamped_by(Function function, bool keeps_half = false) {
  return {.saturating = kernel_of(function), .keeps_half = keeps_half};
}

Flagged<u32> with_carry(u32 a, u32 b, bool carry) {
  const u32 sum = a + b;
  return {sum + carry, bool((sum < a) | (sum + carry < sum))};
}

Flagged<u32> with_borrow(u32 a, u32 b, bool borrow) {
  return {a - b - borrow, bool((a < b) | (a - b < borrow))};
}

i32 signed24(u32 value) { return i32(value << 8) >> 8; }
u32 unsigned24(u32 value) { return value & 0xffffff; }

u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  auto byte = [=](u32 selector) -> u32 {
    const u32 whole = (selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff;
    const u32 sign = -((selector & 2 ? high : low) >> (15 + 16 * (selector & 1)) & 1) & 0xff;
    constexpr u32 kFirstSign = 8, kZero = 12;  // Any higher selector gives all ones.
    if (selector >= kZero) return selector == kZero ? 0 : 0xff;
    return selector < kFirstSign ? whole : sign;
  };
  return byte(selectors & 0xff) | byte(selectors >> 8 & 0xff) << 8 |
         byte(selectors >> 16 & 0xff) << 16 | byte(selectors >> 24) << 24;
}

u32 look_up_bits(u32 a, u32 b, u32 c, u32 table) {
  auto choose = [](u32 mask, u32 set, u32 clear) { return (mask & set) | (~mask & clear); };
  auto by_c = [=](int row) { return choose(c, -(table >> (row + 1) & 1), -(table >> row & 1)); };
  return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
}

template <class T>
void define_logic(const Definer& define) {
  define.vector("v_and_*", [](T a, T b) { return T(a & b); }, kPermute);
  define.vector("v_or_*", [](T a, T b) { return T(a | b); }, kPermute);
  define.vector("v_xor_*", [](T a, T b) { return T(a ^ b); });
  define.vector("v_not_*", [](T a) { return T(~a); });
  define.vector("v_cndmask_*", [](T a, T b, bool second) { return second ? b : a; }, kMove);
  define.vector(
      "v_bitop3_*",
      [](T a, T b, T c, TruthTable table) { return T(look_up_bits(a, b, c, table.value)); },
      {.flow = Flow::permute, .keeps_half = true});
}

template <class T>
void define_shifts(Table& table, std::string_view bits) {
  using Signed = std::make_signed_t<T>;
  using Count = std::conditional_t<sizeof(T) == 2, u16, u32>;
  const Definer define{table, bits};
  auto left = [](Count count, T a) { return T(a << (count & kShiftMask<T>)); };
  auto right = [](Count count, T a) { return T(a >> (count & kShiftMask<T>)); };
  auto arithmetic = [](Count count, Signed a) { return Signed(a >> (count & kShiftMask<T>)); };
  define.vector("v_mov_b*", [](T a) { return a; }, kMove);
  define.vector("v_lshlrev_b*", left, kPermute);
  define.vector("v_lshrrev_b*", right, kPermute);
  define.vector("v_ashrrev_i*", arithmetic, kPermute);
  if constexpr (sizeof(T) == 2) {
    define.vector("v_pk_lshlrev_b16", packed(left), kPermute);
    define.vector("v_pk_lshrrev_b16", packed(right), kPermute);
    define.vector("v_pk_ashrrev_i16", packed(arithmetic), kPermute);
  }
}

void define_bit_fields(const Definer& define) {
  define.vector(
      "v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", [](u32 a) { return a; }, kMove);
  define.vector("v_movrels_b32", [](u32 a) { return a; }, {.syntax = "relative_source"});
  define.vector("v_movreld_b32", [](u32 a) { return a; }, {.syntax = "relative_destination"});
  define.vector(
      "v_pk_mov_b32", [](Pair<u32> a, Pair<u32> b) { return Pair{a.low, b.low}; }, kPermute);
  define.vector("v_pack_b32_f16", [](F16 a, F16 b) { return a.code | b.code << 16; }, kPermute);
  define.vector("v_perm_b32", [](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); }, kPermute);
  define.vector("v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
  define.vector("v_xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; });
  define.vector("v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; }, kPermute);
  define.vector("v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; }, kPermute);
  define.vector("v_lshl_or_b32", [](u32 a, u32 b, u32 c) { return a << (b & 31) | c; }, kPermute);
  define.vector("v_bfi_b32", [](u32 a, u32 b, u32 c) { return (a & b) | (~a & c); }, kPermute);
  define.vector("v_bfm_b32", [](u32 a, u32 b) { return ((1u << (a & 31)) - 1) << (b & 31); });
  define.vector(
      "v_bfe_u32", [](u32 a, u32 b, u32 c) { return extract_field(a, b & 31, c & 31); }, kPermute);
  define.vector(
      "v_bfe_i32", [](i32 a, u32 b, u32 c) { return extract_field(a, b & 31, c & 31); }, kPermute);
  define.vector(
      "v_alignbit_b32", [](u32 a, u32 b, u32 c) { return u32((u64{a} << 32 | b) >> (c & 31)); },
      kPermute);
  define.vector(
      "v_alignbyte_b32", [](u32 a, u32 b, u32 c) { return u32((u64{a} << 32 | b) >> 8 * (c & 3)); },
      kPermute);
  define.vector("v_bfrev_b32", [](u32 a) { return reverse_bits(a); });
  define.vector("v_bcnt_u32_b32", [](u32 a, u32 b) { return std::popcount(a) + b; });
  define.vector("v_ffbh_u32 v_clz_i32_u32", [](u32 a) { return zeros_above(a); });
  define.vector("v_ffbl_b32 v_ctz_i32_b32", [](u32 a) { return lowest_one(a); });
  define.vector("v_ffbh_i32 v_cls_i32", [](u32 a) { return sign_bits_above(a); });
  define.vector("v_mbcnt_lo_u32_b32", [](u32 a, u32 b, LaneId lane) {
    return std::popcount(a & u32(low_bits(lane.value))) + b;
  });
  define.vector("v_mbcnt_hi_u32_b32", [](u32 a, u32 b, LaneId lane) {
    return std::popcount(a & u32(low_bits(lane.value) >> 32)) + b;
  });
  define.vector("v_prng_b32", [](u32 a) { return a << 1 ^ (a >> 31 ? 197 : 0); });
  define.vector("v_cvt_u32_u16", [](u16 a) { return u32{a}; }, kPermute);
  define.vector("v_cvt_i32_i16", [](i16 a) { return i32{a}; }, kPermute);
}

// The operations that exist for each 16-bit and 32-bit integer type.
template <class T>
void define_arithmetic(const Definer& define) {
  using std::max, std::min;
  constexpr bool kSigned = std::is_signed_v<T>;
  auto add = [](T a, T b) { return T(u32(a) + u32(b)); };
  auto subtract = [](T a, T b) { return T(u32(a) - u32(b)); };
  auto add_clamped = [](T a, T b) { return saturate<T>(i64{a} + b); };
  auto subtract_clamped = [](T a, T b) { return saturate<T>(i64{a} - b); };
  auto smaller = [](T a, T b) { return min(a, b); };
  auto larger = [](T a, T b) { return max(a, b); };
  define.vector("v_add_* v_add_nc_*", add, clamped_by(add_clamped, kSigned));
  define.vector("v_sub_* v_sub_nc_*", subtract, clamped_by(subtract_clamped, kSigned));
  define.vector("v_min_*", smaller);
  define.vector("v_max_*", larger);
  define.vector("v_min3_*", [](T a, T b, T c) { return min(min(a, b), c); }, kKeepsHalf);
  define.vector("v_max3_*", [](T a, T b, T c) { return max(max(a, b), c); }, kKeepsHalf);
  define.vector(
      "v_med3_*", [](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); }, kKeepsHalf);
  if constexpr (!kSigned)
    define.vector(
        "v_subrev_* v_subrev_nc_*", [](T a, T b) { return T(b - a); },
        clamped_by([](T a, T b) { return saturate<T>(i64{b} - a); }));
  if constexpr (sizeof(T) == 4) {
    define.vector("v_minmax_*", [](T a, T b, T c) { return max(min(a, b), c); });
    define.vector("v_maxmin_*", [](T a, T b, T c) { return min(max(a, b), c); });
    define.vector("v_add_max_*", [](T a, T b, T c) { return max(saturate<T>(i64{a} + b), c); });
    define.vector("v_add_min_*", [](T a, T b, T c) { return min(saturate<T>(i64{a} + b), c); });
  } else {
    auto mad = [](T a, T b, T c) { return T(u32(a) * u32(b) + u32(c)); };
    auto mad_clamped = [](T a, T b, T c) { return saturate<T>(i64{a} * b + c); };
    define.vector("v_mad_*", mad, clamped_by(mad_clamped, true));
    define.vector("v_mad_legacy_*", mad, clamped_by(mad_clamped));
    define.vector("v_pk_mad_*", packed(mad), clamped_by(packed(mad_clamped)));
    define.vector("v_pk_add_*", packed(add), clamped_by(packed(add_clamped)));
    define.vector("v_pk_sub_*", packed(subtract), clamped_by(packed(subtract_clamped)));
    define.vector("v_pk_min_*", packed(smaller));
    define.vector("v_pk_max_*", packed(larger));
  }
}

void define_sums(const Definer& define) {
  define.vector("v_add_co_u32", [](u32 a, u32 b) { return with_carry(a, b, false); });
  define.vector("v_sub_co_u32", [](u32 a, u32 b) { return with_borrow(a, b, false); });
  define.vector("v_subrev_co_u32", [](u32 a, u32 b) { return with_borrow(b, a, false); });
  define.vector("v_addc_co_u32 v_add_co_ci_u32",
                [](u32 a, u32 b, bool carry) { return with_carry(a, b, carry); });
  define.vector("v_subb_co_u32 v_sub_co_ci_u32",
                [](u32 a, u32 b, bool borrow) { return with_borrow(a, b, borrow); });
  define.vector("v_subbrev_co_u32 v_subrev_co_ci_u32",
                [](u32 a, u32 b, bool borrow) { return with_borrow(b, a, borrow); });
  define.vector("v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
  define.vector("v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
  define.vector("v_lshl_add_u32", [](u32 a, u32 b, u32 c) { return (a << (b & 31)) + c; });
  define.vector("v_add_lshl_u32", [](u32 a, u32 b, u32 c) { return (a + b) << (c & 31); });
  define.vector("v_lshl_add_u64", [](u64 a, u32 b, u64 c) { return (a << (b & 7)) + c; });
  define.vector("v_add_nc_u64", [](u64 a, u64 b) { return a + b; });
  define.vector("v_sub_nc_u64", [](u64 a, u64 b) { return a - b; });
  define.vector("v_min_u64", [](u64 a, u64 b) { return std::min(a, b); });
  define.vector("v_max_u64", [](u64 a, u64 b) { return std::max(a, b); });
  define.vector("v_min_i64", [](i64 a, i64 b) { return std::min(a, b); });
  define.vector("v_max_i64", [](i64 a, i64 b) { return std::max(a, b); });
  static constexpr auto apart = [](u32 a, u32 b) { return a > b ? a - b : b - a; };
  define.vector("v_sad_u32", [](u32 a, u32 b, u32 c) { return apart(a, b) + c; });
  define.vector("v_sad_u16", [](u32 a, u32 b, u32 c) {
    return apart(a & 0xFFFF, b & 0xFFFF) + apart(a >> 16, b >> 16) + c;
  });
}

void define_products(const Definer& define) {
  auto low16 = [](u16 a, u16 b) { return u16(u32{a} * b); };
  define.vector("v_mul_lo_u16", low16);
  define.vector("v_pk_mul_lo_u16", packed(low16));
  define.vector("v_mul_lo_u32", [](u32 a, u32 b) { return a * b; });
  define.vector("v_mul_hi_u32", [](u32 a, u32 b) { return u32(u64{a} * b >> 32); });
  define.vector("v_mul_hi_i32", [](i32 a, i32 b) { return i32(i64{a} * b >> 32); });
  define.vector("v_mul_u64", [](u64 a, u64 b) { return a * b; });
  define.vector("v_mul_u32_u24", [](u32 a, u32 b) { return unsigned24(a) * unsigned24(b); });
  define.vector("v_mul_i32_i24", [](u32 a, u32 b) { return u32(signed24(a)) * signed24(b); });
  define.vector("v_mul_hi_u32_u24",
                [](u32 a, u32 b) { return u32(u64{unsigned24(a)} * unsigned24(b) >> 32); });
  define.vector("v_mul_hi_i32_i24",
                [](u32 a, u32 b) { return i32(i64{signed24(a)} * signed24(b) >> 32); });
  define.vector("v_mad_u32", [](u32 a, u32 b, u32 c) { return a * b + c; });
  define.vector("v_mad_u32_u24",
                [](u32 a, u32 b, u32 c) { return unsigned24(a) * unsigned24(b) + c; });
  define.vector("v_mad_i32_i24",
                [](u32 a, u32 b, u32 c) { return u32(signed24(a)) * signed24(b) + c; });
  define.vector("v_mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32{a} * b + c; });
  define.vector("v_mad_i32_i16", [](i16 a, i16 b, u32 c) { return u32(a * b) + c; });
  define.vector("v_mad_nc_u64_u32", [](u32 a, u32 b, u64 c) { return u64{a} * b + c; });
  define.vector("v_mad_nc_i64_i32", [](i32 a, i32 b, i64 c) { return u64(i64{a} * b) + c; });
  define.vector("v_mad_u64_u32 v_mad_co_u64_u32", [](u32 a, u32 b, u64 c) {
    const u64 sum = u64{a} * b + c;
    return Flagged{sum, sum < c};
  });
  define.vector("v_mad_i64_i32 v_mad_co_i64_i32", [](i32 a, i32 b, i64 c) {
    const __int128 sum = __int128{i64{a} * b} + c;
    return Flagged{u64(sum), sum < 0};
  });
}

// A dot product of the kCount fields of two registers, which are signed where T is.
template <class T, int kCount>
void define_dot(Table& table, const char* name, const char* in_place) {
  static constexpr auto sum = [](T a, T b, T c) {
    i64 total = c;
    for (u32 width = 32 / kCount, offset = 0; offset < 32; offset += width)
      total += i64{extract_field(a, offset, width)} * extract_field(b, offset, width);
    return total;
  };
  const Definer define{table};
  define.vector(
      name, [](T a, T b, T c) { return T(sum(a, b, c)); },
      clamped_by([](T a, T b, T c) { return saturate<T>(sum(a, b, c)); }));
  if constexpr (std::is_signed_v<T>)
    define.vector(in_place, [](T a, T b, Old<T> c) { return T(sum(a, b, c.value)); });
}

}  // namespace

void define_integer(Table& table, const Features&) {
  define_logic<u16>({table, "b16"});
  define_logic<u32>({table, "b32"});
  define_shifts<u16>(table, "16");
  define_shifts<u32>(table, "32");
  define_shifts<u64>(table, "64");
  define_bit_fields({table});
  define_arithmetic<i16>({table, "i16"});
  define_arithmetic<u16>({table, "u16"});
  define_arithmetic<i32>({table, "i32"});
  define_arithmetic<u32>({table, "u32"});
  define_sums({table});
  define_products({table});
  define_dot<i32, 2>(table, "v_dot2_i32_i16", "v_dot2c_i32_i16");
  define_dot<u32, 2>(table, "v_dot2_u32_u16", "");
  define_dot<i32, 4>(table, "v_dot4_i32_i8", "v_dot4c_i32_i8");
  define_dot<u32, 4>(table, "v_dot4_u32_u8", "");
  define_dot<i32, 8>(table, "v_dot8_i32_i4", "v_dot8c_i32_i4");
  define_dot<u32, 8>(table, "v_dot8_u32_u4", "");
}

}  // namespace emulator
