// Our own versions of the common functions that HIP takes from ROCm's device library.
#pragma once

namespace wb_math {

template <bool>
struct Enabled {};
template <>
struct Enabled<true> {
  using type = int;
};
template <bool Condition>
using If = typename Enabled<Condition>::type;

constexpr double kLog2E = 1.4426950408889634;
constexpr double kLn2 = 0.6931471805599453, kLn2Rest = 2.3190468138462996e-17;
constexpr double kHalfPi = 1.5707963267948966, kHalfPiRest = 6.123233995736766e-17;

// The sum of coefficient(k) x^k over k < Terms.
template <int Terms, class T, class Coefficient>
WB_BUILTIN T series(T x, Coefficient coefficient) {
  T sum = T(coefficient(Terms - 1));
#pragma unroll
  for (int k = Terms - 2; k >= 0; --k) sum = sum * x + T(coefficient(k));
  return sum;
}
WB_BUILTIN double over_factorial(int n) {
  double product = 1;
#pragma unroll
  for (int factor = 2; factor < 20; ++factor) product *= factor <= n ? factor : 1;
  return 1 / product;
}

WB_BUILTIN double small_expm1(double x) {
  return x * series<14>(x, [](int k) { return over_factorial(k + 1); });
}
WB_BUILTIN double clamp(double x, double limit) {
  return x > limit ? limit : x < -limit ? -limit : x;
}
WB_BUILTIN double exp2(double x) {
  x = clamp(x, 1100);
  double whole = __builtin_rint(x);
  return __builtin_ldexp(1 + small_expm1((x - whole) * kLn2), x == x ? int(whole) : 0);
}
WB_BUILTIN double exp(double x) {
  x = clamp(x, 800);
  double whole = __builtin_rint(x * kLog2E);
  double rest = __builtin_fma(-whole, kLn2Rest, __builtin_fma(-whole, kLn2, x));
  return __builtin_ldexp(1 + small_expm1(rest), x == x ? int(whole) : 0);
}
WB_BUILTIN double expm1(double x) { return __builtin_fabs(x) < 0.4 ? small_expm1(x) : exp(x) - 1; }

// For x = m 2^e: e times `per_doubling`, plus ln(m) times `per_nat`.
WB_BUILTIN double logarithm(double x, double per_doubling, double per_nat) {
  if (!(x > 0 && x < __builtin_inf())) return x == 0 ? -__builtin_inf() : x < 0 ? NAN : x;
  int exponent;
  double mantissa = __builtin_frexp(x, &exponent);
  if (mantissa < 0.7071) mantissa *= 2, --exponent;
  double s = (mantissa - 1) / (mantissa + 1);
  double nats = s * series<11>(s * s, [](int k) { return 2.0 / (2 * k + 1); });
  return exponent * per_doubling + nats * per_nat;
}
WB_BUILTIN double log(double x) { return logarithm(x, kLn2, 1); }
WB_BUILTIN double log2(double x) { return logarithm(x, 1, kLog2E); }
WB_BUILTIN double log10(double x) { return logarithm(x, 0.3010299956639812, 0.4342944819032518); }
WB_BUILTIN double log1p(double x) {
  double sum = 1 + x;  // the quotient undoes this sum's rounding
  return sum == 1 || x == __builtin_inf() ? x : log(sum) * (x / (sum - 1));
}

WB_BUILTIN double pow(double x, double y) {
  bool is_whole = y == __builtin_rint(y), is_odd = is_whole && y / 2 != __builtin_rint(y / 2);
  if (is_whole && y >= 0 && y <= 64) {  // by squaring, so that pow(10, 2) is exactly 100
    double product = 1;
    for (int bits = int(y); bits; bits >>= 1, x *= x) product *= bits & 1 ? x : 1;
    return product;
  }
  if (x < 0 && x > -__builtin_inf() && !is_whole) return NAN;
  double size = x == 1 || (x == -1 && is_whole) ? 1 : exp2(y * log2(__builtin_fabs(x)));
  return is_odd ? __builtin_copysign(size, x) : size;
}

// sin(x + quarters pi/2). Beyond 2^40, two words of pi cannot find the angle.
template <class T>
WB_BUILTIN T sine(T x, int quarters) {
  constexpr int kTerms = sizeof(T) == 4 ? 6 : 10;
  if (!(__builtin_fabs(x) <= 0x1p40)) return NAN;
  double whole = __builtin_rint(x * (1 / kHalfPi));
  T angle = T(__builtin_fma(-whole, kHalfPiRest, __builtin_fma(-whole, kHalfPi, x)));
  quarters += int(whole - 4 * __builtin_rint(whole / 4));
  T odd = angle * series<kTerms>(-angle * angle, [](int k) { return over_factorial(2 * k + 1); });
  T even = series<kTerms>(-angle * angle, [](int k) { return over_factorial(2 * k); });
  T size = quarters & 1 ? even : odd;
  return quarters & 2 ? -size : size;
}

WB_BUILTIN float tanh(float x) {
  // Near zero the exponential form cancels, so the series takes over.
  constexpr float kSeries[] = {1,          -1. / 3,         2. / 15,         -17. / 315,
                               62. / 2835, -1382. / 155925, 21844. / 6081075};
  float near_zero = x * series<7>(x * x, [&](int k) { return kSeries[k]; });
  float far = 1 - 2 * __builtin_amdgcn_rcpf(__builtin_expf(2 * __builtin_fabsf(x)) + 1);
  return x * x < 0.25f ? near_zero : __builtin_copysignf(far, x);
}
WB_BUILTIN double tanh(double x) {
  double grown = expm1(2 * clamp(x, 30));
  return grown / (grown + 2);
}

// The series below 1, and above it formula 7.1.26 of Abramowitz and Stegun.
WB_BUILTIN float erf(float x) {
  constexpr float kTail[] = {0.254829592f, -0.284496736f, 1.421413741f, -1.453152027f,
                             1.061405429f};
  auto term = [](int k) { return 1.1283791670955126 * over_factorial(k) / (2 * k + 1); };
  float t = __builtin_amdgcn_rcpf(1 + 0.3275911f * __builtin_fabsf(x));
  float tail = t * series<5>(t, [&](int k) { return kTail[k]; }) * __builtin_expf(-x * x);
  return x * x < 1 ? x * series<11>(-x * x, term) : __builtin_copysignf(1 - tail, x);
}

WB_BUILTIN float rsqrt(float x) {
  bool is_tiny = x < FLT_MIN;  // the instruction takes such a number as zero
  return __builtin_amdgcn_rsqf(is_tiny ? x * 0x1p24f : x) * (is_tiny ? 0x1p12f : 1);
}
WB_BUILTIN double rsqrt(double x) { return 1 / __builtin_sqrt(x); }

}  // namespace wb_math
