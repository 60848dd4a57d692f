// Conversions between number formats.
#include "isa/bits.hpp"
#include "isa/signature.hpp"

namespace emulator {
namespace {

constexpr Traits kKeepsHalf{.keeps_half = true};
// The scaled conversions spend two op_sel bits on the byte that they read.
constexpr Traits kSelectsByte{.keeps_half = true, .syntax = "byte_in_op_sel"};

template <class T>
using Two = Bundle<T, 2>;

template <class T>
T narrowed(float value, Mode mode) {
  if constexpr (std::is_same_v<T, float>)
    return value;
  else
    return T(value, mode.saturates());
}

// Only the exponent of a scale counts.
float exponent_only(float scale) { return scale_of(bits_of(scale) >> 23); }

void define_wide(const Definer& define) {
  auto both = [&](const std::string& types, auto function) {
    define.vector("v_cvt_" + types, function);
    define.scalar("s_cvt_" + types, function);
  };
  both("f32_i32", [](i32 a) { return float(a); });
  both("f32_u32", [](u32 a) { return float(a); });
  both("i32_f32", [](float a) { return truncate_to<i32>(a); });
  both("u32_f32", [](float a) { return truncate_to<u32>(a); });
  both("f32_f16", [](F16 a) { return float(a); });
  both("f16_f32", [](float a, Mode mode) { return narrowed<F16>(a, mode); });
  both("pk_rtz_f16_f32",
       [](float a, float b) { return Two<F16>{half_toward_zero(a), half_toward_zero(b)}; });
  add(define.table, "v_cvt_pkrtz_f16_f32", define.table.at("v_cvt_pk_rtz_f16_f32"));
  define.scalar("s_cvt_hi_f32_f16", [](u32 a) { return Half::decode(a >> 16); });
  define.vector("v_cvt_f32_bf16", [](Bf16 a) { return float(a); });
  define.vector("v_cvt_pk_bf16_f32", [](float a, float b) { return Two<Bf16>{a, b}; });
  define.vector("v_cvt_pk_f16_f32", [](float a, float b, Mode mode) {
    return Two<F16>{narrowed<F16>(a, mode), narrowed<F16>(b, mode)};
  });
  define.vector("v_cvt_f64_f32", [](float a) { return double(a); });
  define.vector("v_cvt_f32_f64", [](double a) { return float(a); });
  define.vector("v_cvt_f64_i32", [](i32 a) { return double(a); });
  define.vector("v_cvt_f64_u32", [](u32 a) { return double(a); });
  define.vector("v_cvt_i32_f64", [](double a) { return truncate_to<i32>(a); });
  define.vector("v_cvt_u32_f64", [](double a) { return truncate_to<u32>(a); });
  define.vector("v_cvt_f16_i16", [](i16 a) { return F16(a); });
  define.vector("v_cvt_f16_u16", [](u16 a) { return F16(a); });
  define.vector("v_cvt_i16_f16", [](F16 a) { return truncate_to<i16>(a); });
  define.vector("v_cvt_u16_f16", [](F16 a) { return truncate_to<u16>(a); });
  define.vector("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
                [](float a) { return truncate_to<i32>(std::floor(a)); });
  define.vector("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32",
                [](float a) { return truncate_to<i32>(std::floor(a + 0.5)); });
  define.vector("v_cvt_f32_ubyte0", [](u32 a) { return float(a & 0xff); });
  define.vector("v_cvt_f32_ubyte1", [](u32 a) { return float(a >> 8 & 0xff); });
  define.vector("v_cvt_f32_ubyte2", [](u32 a) { return float(a >> 16 & 0xff); });
  define.vector("v_cvt_f32_ubyte3", [](u32 a) { return float(a >> 24); });
  define.vector("v_cvt_pk_u16_u32",
                [](u32 a, u32 b) { return Two<u16>{saturate<u16>(a), saturate<u16>(b)}; });
  define.vector("v_cvt_pk_i16_i32",
                [](i32 a, i32 b) { return Two<i16>{saturate<i16>(a), saturate<i16>(b)}; });
  define.vector(
      "v_ashr_pk_i8_i32",
      [](i32 a, i32 b, u32 c) {
        return Two<i8>{saturate<i8>(a >> (c & 31)), saturate<i8>(b >> (c & 31))};
      },
      kKeepsHalf);
  define.vector(
      "v_ashr_pk_u8_i32",
      [](i32 a, i32 b, u32 c) {
        return Two<u8>{saturate<u8>(a >> (c & 31)), saturate<u8>(b >> (c & 31))};
      },
      kKeepsHalf);
}

template <class Format>
void define_unscaled(const Definer& define) {
  using T = Narrow<Format>;
  define.vector("v_cvt_f32_*", [](T a) { return float(a); });
  define.vector("v_cvt_f16_*", [](T a) { return F16(a); });
  define.vector("v_cvt_pk_f32_*", [](Two<T> a) { return Two<float>{a.at[0], a.at[1]}; });
  define.vector("v_cvt_pk_f16_*", [](Two<T> a) { return Two<F16>{F16(a.at[0]), F16(a.at[1])}; });
  define.vector(
      "v_cvt_pk_*_f32",
      [](float a, float b, Mode mode) {
        return Two<T>{narrowed<T>(a, mode), narrowed<T>(b, mode)};
      },
      kKeepsHalf);
  define.vector("v_cvt_pk_*_f16", [](Two<F16> a, Mode mode) {
    return Two<T>{narrowed<T>(a.at[0], mode), narrowed<T>(a.at[1], mode)};
  });
}

// Dividing in double keeps the one rounding that the format makes.
template <class T>
T scaled_down(float value, float scale, Mode mode) {
  return narrowed<T>(round_to_odd(double(value) / exponent_only(scale)), mode);
}

template <class Format, class Wide>
void define_scaled(const Definer& define, std::string wide) {
  using T = Narrow<Format>;
  define.vector(
      "v_cvt_scalef32_pk_" + wide + "_*",
      [](Two<T> a, float scale) {
        return Two<Wide>{a.at[0] * exponent_only(scale), a.at[1] * exponent_only(scale)};
      },
      Format::kBits == 4 ? kSelectsByte : Traits{});
  Definition eight = vector_op(
      [](u32 scales, Bundle<T, 8> a, LaneId lane, Setting upper_shift) {
        const float scale = scale_of(lane.value < 16 ? scales : scales >> upper_shift.value);
        Bundle<Wide, 8> result;
        for (int index = 0; index < 8; ++index) result.at[index] = a.at[index] * scale;
        return result;
      },
      {.syntax = "selected_scales"});
  // The scales come from other lanes, which only source 0 can; the text names them second.
  std::swap(eight.slots[1], eight.slots[2]);
  std::swap(eight.slots[1].msb_field, eight.slots[2].msb_field);
  add(define.table, "v_cvt_scale_pk8_" + wide + "_*", eight, define.suffix);
  if constexpr (Format::kBits == 8) {
    define.vector(
        "v_cvt_scalef32_" + wide + "_*",
        [](T a, float scale) { return Wide(a * exponent_only(scale)); }, kSelectsByte);
    define.vector("v_cvt_scalef32_pk8_*_" + wide, [](Bundle<Wide, 8> a, float scale, Mode mode) {
      Bundle<T, 8> result;
      for (int index = 0; index < 8; ++index)
        result.at[index] = scaled_down<T>(a.at[index], scale, mode);
      return result;
    });
    if constexpr (std::is_same_v<Wide, float>)
      define.vector(
          "v_cvt_scalef32_pk_*_f32",
          [](float a, float b, float scale, Mode mode) {
            return Two<T>{scaled_down<T>(a, scale, mode), scaled_down<T>(b, scale, mode)};
          },
          kKeepsHalf);
    else
      define.vector(
          "v_cvt_scalef32_pk_*_" + wide,
          [](Two<Wide> a, float scale, Mode mode) {
            return Two<T>{scaled_down<T>(a.at[0], scale, mode),
                          scaled_down<T>(a.at[1], scale, mode)};
          },
          kKeepsHalf);
  }
}

template <class Format>
void define_all_scaled(const Definer& define) {
  define_scaled<Format, float>(define, "f32");
  define_scaled<Format, F16>(define, "f16");
  define_scaled<Format, Bf16>(define, "bf16");
}

}  // namespace

void define_convert(Table& table, const Features& features) {
  const Definer fp8{table, "fp8"}, bf8{table, "bf8"};
  define_wide({table});
  if (features.fnuz_fp8) {
    define_unscaled<FnuzE4M3>(fp8);
    define_unscaled<FnuzE5M2>(bf8);
  } else {
    define_unscaled<OcpE4M3>(fp8);
    define_unscaled<OcpE5M2>(bf8);
  }
  if (!features.scaled_conversions) return;
  define_all_scaled<OcpE4M3>(fp8);
  define_all_scaled<OcpE5M2>(bf8);
  define_all_scaled<E2M1>({table, "fp4"});
}

}  // namespace emulator
