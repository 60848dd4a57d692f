// Floating-point arithmetic, vector and scalar.
#include <algorithm>
#include <numbers>

#include "isa/signature.hpp"

namespace emulator {
namespace {

constexpr Traits kKeepsHalf{.keeps_half = true};
constexpr Traits kTranscendental{.pipe = Pipe::trans};

// The host type that holds a T's arithmetic.
template <class T>
using Host = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T, class In = T>
T fused(In a, In b, In c) {
  if constexpr (std::is_floating_point_v<T>)
    return std::fma(a, b, c);
  else
    return round_to_odd(double(a) * double(b) + double(c));
}

template <class T>
T median(T a, T b, T c) {
  const T low = min_number(a, b);
  const bool any_nan = (a != a) | (b != b) | (c != c);
  return any_nan ? min_number(low, c) : max_number(low, min_number(max_number(a, b), c));
}

// Within one unit in the last place, like the hardware, and the same on every host.
float exp2_flushed(float x) {
  constexpr float kRoundToInteger = 0x1.8p23f;
  const float shifted = x + kRoundToInteger;
  const float fraction = x - (shifted - kRoundToInteger);
  // Taylor's series of 2^fraction on [-1/2, 1/2].
  constexpr double kLn2 = std::numbers::ln2, kCubed = kLn2 * kLn2 * kLn2;
  float sum = float(kCubed * kCubed * kLn2 / 5040);
  sum = std::fma(sum, fraction, float(kCubed * kCubed / 720));
  sum = std::fma(sum, fraction, float(kCubed * kLn2 * kLn2 / 120));
  sum = std::fma(sum, fraction, float(kCubed * kLn2 / 24));
  sum = std::fma(sum, fraction, float(kCubed / 6));
  sum = std::fma(sum, fraction, float(kLn2 * kLn2 / 2));
  sum = std::fma(sum, fraction, float(kLn2));
  sum = std::fma(sum, fraction, 1.0f);
  // Masks, since GCC turns selects into branches around the series and then does not vectorise.
  const u32 inside = -u32{x >= -126} & -u32{x < 128}, above = -u32{x >= 128}, nan = -u32{x != x};
  const u32 bits = bits_of(sum) + (bits_of(shifted) << 23);
  return float_of((bits & inside) | (kInfinityBits & above) | (bits_of(x + x) & nan));
}

// The f32 transcendental unit has no subnormals.
template <class T>
Host<T> unit_value(Host<T> value) {
  if constexpr (std::is_same_v<T, float>)
    return flush_subnormal(value);
  else
    return value;
}

double turns_to_radians(double turns) { return 2 * std::numbers::pi * (turns - std::rint(turns)); }

template <class T, class Function>
void transcendental(const Definer& define, const char* names, Function) {
  define.vector(
      names, [](T a) -> T { return unit_value<T>(Function{}(unit_value<T>(a))); }, kTranscendental);
}

template <class T>
void define_transcendentals(const Definer& define) {
  using H = Host<T>;
  transcendental<T>(define, "v_rcp_* v_s_rcp_* v_rcp_iflag_*", [](H a) { return 1 / a; });
  transcendental<T>(define, "v_sqrt_* v_s_sqrt_*", [](H a) { return std::sqrt(a); });
  transcendental<T>(define, "v_rsq_* v_s_rsq_*", [](double a) { return H(1 / std::sqrt(a)); });
  if constexpr (!std::is_same_v<T, double>) {
    transcendental<T>(define, "v_exp_* v_s_exp_*", [](H a) { return exp2_flushed(a); });
    transcendental<T>(define, "v_log_* v_s_log_*", [](double a) { return H(std::log2(a)); });
    transcendental<T>(define, "v_tanh_*", [](double a) { return H(std::tanh(a)); });
    transcendental<T>(define, "v_sin_*", [](double a) { return H(std::sin(turns_to_radians(a))); });
    transcendental<T>(define, "v_cos_*", [](double a) { return H(std::cos(turns_to_radians(a))); });
  }
}

// The operations that also have packed and scalar forms.
template <class T>
void define_basics(const Definer& define) {
  using H = Host<T>;
  auto all_forms = [&](std::initializer_list<std::string> stems, auto function, Traits traits) {
    for (const std::string& stem : stems) {
      define.vector("v_" + stem + "_*", function, traits);
      if constexpr (!std::is_same_v<T, double>) {
        define.vector("v_pk_" + stem + "_*", packed(function));
        define.scalar("s_" + stem + "_*", function);
      }
    }
  };
  all_forms({"add"}, [](T a, T b) -> T { return a + b; }, {});
  all_forms({"sub"}, [](T a, T b) -> T { return a - b; }, {});
  all_forms({"mul"}, [](T a, T b) -> T { return a * b; }, {});
  all_forms({"fma", "fmaak"}, [](T a, T b, T c) { return fused<T>(a, b, c); }, kKeepsHalf);
  all_forms({"max", "max_num"}, [](T a, T b) -> T { return max_number<H>(a, b); }, {});
  all_forms({"min", "min_num"}, [](T a, T b) -> T { return min_number<H>(a, b); }, {});
  all_forms({"maximum"}, [](T a, T b) -> T { return max_or_nan<H>(a, b); }, {});
  all_forms({"minimum"}, [](T a, T b) -> T { return min_or_nan<H>(a, b); }, {});
}

template <class T>
void define_three_way(const Definer& define) {
  auto nested = [&](const char* names, auto outer, auto inner) {
    define.vector(
        names, [](T a, T b, T c) -> T { return decltype(outer){}(decltype(inner){}(a, b), c); },
        kKeepsHalf);
  };
  auto max = [](float a, float b) { return max_number(a, b); };
  auto min = [](float a, float b) { return min_number(a, b); };
  auto maximum = [](float a, float b) { return max_or_nan(a, b); };
  auto minimum = [](float a, float b) { return min_or_nan(a, b); };
  nested("v_max3_* v_max3_num_*", max, max);
  nested("v_min3_* v_min3_num_*", min, min);
  nested("v_minmax_num_*", max, min);
  nested("v_maxmin_num_*", min, max);
  nested("v_maximum3_*", maximum, maximum);
  nested("v_minimum3_*", minimum, minimum);
  nested("v_minimummaximum_*", maximum, minimum);
  nested("v_maximumminimum_*", minimum, maximum);
  define.vector(
      "v_med3_* v_med3_num_*", [](T a, T b, T c) -> T { return median<float>(a, b, c); },
      kKeepsHalf);
}

template <class T>
void define_rounding(const Definer& define) {
  using H = Host<T>;
  using Exponent = std::conditional_t<std::is_same_v<T, F16>, i16, i32>;
  auto both = [&](const std::string& stem, auto function) {
    define.vector("v_" + stem + "_*", function, {.keeps_half = stem.starts_with("fma")});
    define.scalar("s_" + stem + "_*", function);
  };
  both("fmac", [](T a, T b, Old<T> c) { return fused<T>(a, b, c.value); });
  both("fmamk", [](T a, T k, T c) { return fused<T>(a, k, c); });
  both("trunc", [](T a) -> T { return std::trunc(H(a)); });
  both("floor", [](T a) -> T { return std::floor(H(a)); });
  both("ceil", [](T a) -> T { return std::ceil(H(a)); });
  both("rndne", [](T a) -> T { return std::nearbyint(H(a)); });
  define.vector("v_subrev_*", [](T a, T b) -> T { return b - a; });
  define.vector("v_fract_*", [](T a) -> T {
    const H below_one = std::is_same_v<T, F16> ? H(0x1.ffcp-1) : std::nextafter(H{1}, H{0});
    return min_or_nan<H>(a - std::floor(H(a)), below_one);
  });
  define.vector("v_ldexp_*", [](T a, Exponent exponent) -> T {
    if constexpr (std::is_same_v<T, double>)
      return std::ldexp(a, exponent);
    else
      return float(a *
                   std::bit_cast<double>(u64(1023 + std::clamp<i32>(exponent, -400, 400)) << 52));
  });
  define.vector("v_frexp_mant_*", [](T a) -> T {
    int exponent;
    return std::frexp(H(a), &exponent);
  });
  define.vector(sizeof(Exponent) == 2 ? "v_frexp_exp_i16_*" : "v_frexp_exp_i32_*", [](T a) {
    int exponent = 0;
    if (std::isfinite(H(a))) std::frexp(H(a), &exponent);
    return Exponent(exponent);
  });
}

// The three steps around the Newton iterations of an IEEE division.
template <class T>
struct Division {
  using Limits = std::numeric_limits<T>;
  static constexpr bool kDouble = sizeof(T) == 8;
  static constexpr int kScale = kDouble ? 128 : 64;

  static int exponent(T value) {
    return std::bit_cast<BitsOf<T>>(std::fabs(value)) >> (Limits::digits - 1);
  }

  static Flagged<T> scale(T value, T denominator, T numerator) {
    const T up = value * std::ldexp(T{1}, kScale), down = value * std::ldexp(T{1}, -kScale);
    if (numerator == 0 || denominator == 0) return {Limits::quiet_NaN(), false};
    if (exponent(numerator) - exponent(denominator) >= (kDouble ? 768 : 96))
      return {value == denominator ? up : value, true};
    if (exponent(denominator) == 0) return {up, false};
    const bool huge_denominator = std::fabs(denominator) > 1 / Limits::min();
    const bool tiny_quotient = std::fabs(numerator / denominator) < Limits::min();
    if (huge_denominator && tiny_quotient) return {value == denominator ? down : value, true};
    if (huge_denominator) return {down, false};
    if (tiny_quotient) return {value == numerator ? up : value, true};
    return {exponent(numerator) <= (kDouble ? 53 : 23) ? up : value, false};
  }

  // Undoes the scaling: up for a large quotient and down for a small one, with one rounding.
  static T fma_and_unscale(T a, T b, T quotient, bool scaled) {
    const T sum = std::fma(a, b, quotient);
    if (!scaled) return sum;
    if (std::fabs(quotient) >= 1) return std::ldexp(sum, kScale);
    // A subnormal result rounds again. At a tie, what the first rounding dropped decides.
    const T result = std::ldexp(sum, -kScale), rest = sum - std::ldexp(result, kScale);
    const T dropped = std::fma(a, b, quotient - sum);
    const bool is_tie = 2 * std::fabs(rest) == std::ldexp(Limits::denorm_min(), kScale);
    const bool goes_on = is_tie && dropped != 0 && (dropped > 0) == (rest > 0);
    return goes_on ? result + std::copysign(Limits::denorm_min(), rest) : result;
  }

  static T fix_up(T quotient, T denominator, T numerator) {
    const T sign = std::signbit(denominator) != std::signbit(numerator) ? -1 : 1;
    if (!std::isfinite(denominator) || !std::isfinite(numerator) || !denominator || !numerator)
      return numerator / denominator;
    if (exponent(numerator) - exponent(denominator) < (kDouble ? -1075 : -150)) return sign * 0;
    return sign * (quotient != quotient ? Limits::infinity() : std::fabs(quotient));
  }
};

template <class T>
void define_division(const Definer& define) {
  define.vector("v_div_scale_*", [](T a, T b, T c) { return Division<T>::scale(a, b, c); });
  define.vector("v_div_fmas_*", [](T a, T b, T c, Vcc scaled) {
    return Division<T>::fma_and_unscale(a, b, c, scaled.value);
  });
  define.vector("v_div_fixup_*", [](T a, T b, T c) { return Division<T>::fix_up(a, b, c); });
}

// Sources that are each f32 or a 16-bit half, as op_sel_hi says.
template <class T>
void define_mixed(const Definer& define, const char* to_f32, const char* syntax) {
  auto narrow = [](float a, float b, float c) { return T(std::fma(a, b, c)); };
  const std::string high = std::string(syntax) + "_high";
  define.vector(to_f32, [](float a, float b, float c) { return std::fma(a, b, c); },
                {.syntax = syntax});
  define.vector("v_fma_mixlo_*", narrow, {.keeps_half = true, .syntax = syntax});
  define.vector("v_fma_mixhi_*", narrow, {.keeps_half = true, .syntax = high.c_str()});
  static constexpr auto dot = [](Pair<T> a, Pair<T> b, float c) {
    return float(double(a.low) * b.low + double(a.high) * b.high + c);
  };
  define.vector("v_dot2_f32_*", dot);
  define.vector("v_dot2c_f32_*",
                [](Pair<T> a, Pair<T> b, Old<float> c) { return dot(a, b, c.value); });
}

// The 53 bits of 2/pi that segment `segment` of a large angle's range reduction needs.
double bits_of_two_over_pi(double angle, u32 segment) {
  constexpr u64 kFraction[] = {
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x6492eea09d1921c,  0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
      0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
      0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
  constexpr int kKnownBits = 1201;
  const int exponent = Division<double>::exponent(angle);
  const int first = 53 * (segment & 31) + std::max(exponent - 1077, 0);
  u64 bits = 0;
  for (int bit = first; bit < first + 53; ++bit)
    bits = bits << 1 | (bit < kKnownBits ? kFraction[bit / 64] >> (63 - bit % 64) & 1 : 0);
  return std::ldexp(double(bits), (exponent >= 1968 ? 128 : 0) - 53 - first);
}

void define_oddments(const Definer& define) {
  define.vector("v_trig_preop_f64", [](double a, u32 b) { return bits_of_two_over_pi(a, b); });
  define.vector("v_mul_legacy_f32 v_mul_dx9_zero_f32",
                [](float a, float b) { return a == 0 || b == 0 ? 0.0f : a * b; });
  define.vector(
      "v_div_fixup_f16",
      [](F16 a, F16 b, F16 c) -> F16 { return Division<float>::fix_up(a, b, c); }, kKeepsHalf);
  define.vector("v_pk_fmac_f16", [](Pair<F16> a, Pair<F16> b, Old<Pair<F16>> c) {
    return Pair{fused<F16>(a.low, b.low, c.value.low), fused<F16>(a.high, b.high, c.value.high)};
  });
  define.vector("v_pk_maximum3_f16", packed([](F16 a, F16 b, F16 c) -> F16 {
                  return max_or_nan<float>(max_or_nan<float>(a, b), c);
                }));
  define.vector("v_pk_minimum3_f16", packed([](F16 a, F16 b, F16 c) -> F16 {
                  return min_or_nan<float>(min_or_nan<float>(a, b), c);
                }));
}

template <class T>
void define_common(const Definer& define) {
  define_basics<T>(define);
  define_transcendentals<T>(define);
  if constexpr (!std::is_same_v<T, Bf16>) define_rounding<T>(define);
}

}  // namespace

void define_float(Table& table, const Features&) {
  const Definer f16{table, "f16"}, bf16{table, "bf16"}, f32{table, "f32"}, f64{table, "f64"};
  define_common<F16>(f16);
  define_common<Bf16>(bf16);
  define_common<float>(f32);
  define_common<double>(f64);
  define_three_way<F16>(f16);
  define_three_way<float>(f32);
  define_division<float>(f32);
  define_division<double>(f64);
  define_mixed<F16>(f16, "v_fma_mix_f32", "mix_f16");
  define_mixed<Bf16>(bf16, "v_fma_mix_f32_bf16", "mix_bf16");
  define_oddments({table});
}

}  // namespace emulator
