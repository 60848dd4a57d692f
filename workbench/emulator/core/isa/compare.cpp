// Comparisons, vector and scalar.
#include "isa/signature.hpp"

namespace emulator {
namespace {

struct Comparer {
  Table& table;
  std::string type;

  template <class Function>
  void vector(const char* name, Function function) const {
    add_vector(name, vector_op(function));
  }

  template <class Function>
  void scalar(const char* name, Function function) const {
    add_scalar(name, scalar_op(function));
  }

  template <class Function>
  void both(const char* name, Function function) const {
    vector(name, function);
    scalar(name, function);
  }

  [[gnu::noinline]] void add_vector(const char* name, Definition definition) const {
    add(table, "v_cmp_*_" + type, definition, name);
    definition.writes_exec = true;
    definition.slots[0].given = "optional";
    add(table, "v_cmpx_*_" + type, definition, name);
  }

  [[gnu::noinline]] void add_scalar(const char* name, Definition definition) const {
    add(table, "s_cmp_*_" + type, definition, name);
    if (type == "i32") definition.slots.back().type = "short";
    add(table, "s_cmpk_*_" + type, definition, name);
  }
};

template <class T>
void define_ordering(const Comparer& compare) {
  compare.vector("f", [](T, T) { return false; });
  compare.both("lt", [](T a, T b) { return a < b; });
  compare.both("eq", [](T a, T b) { return a == b; });
  compare.both("le", [](T a, T b) { return a <= b; });
  compare.both("gt", [](T a, T b) { return a > b; });
  compare.both("ge", [](T a, T b) { return a >= b; });
}

template <class T>
void define_integer_compares(const Comparer& compare) {
  define_ordering<T>(compare);
  auto differ = [](T a, T b) { return a != b; };
  compare.vector("ne", differ);
  compare.scalar("lg", differ);
  compare.vector("t", [](T, T) { return true; });
}

// The bit of v_cmp_class that a value belongs to. Bits 0 and 1 are signalling and quiet NaNs.
template <int kBits, int kMantissa>
int class_of(u64 bits) {
  const u64 magnitude = bits & low_bits(kBits - 1);
  const u64 infinity = low_bits(kBits - 1) & ~low_bits(kMantissa);
  if (magnitude > infinity) return magnitude >> (kMantissa - 1) & 1;
  constexpr int kMinusZero = 5, kPlusZero = 6;
  // From the zeros outward: denormal, normal, infinite.
  const int steps = (magnitude > 0) + (magnitude > low_bits(kMantissa)) + (magnitude == infinity);
  return bits >> (kBits - 1) ? kMinusZero - steps : kPlusZero + steps;
}

template <class T>
void define_float_compares(const Comparer& compare) {
  define_ordering<T>(compare);
  compare.both("lg", [](T a, T b) -> bool { return (a < b) | (a > b); });
  compare.both("o", [](T a, T b) -> bool { return (a == a) & (b == b); });
  compare.both("u", [](T a, T b) -> bool { return (a != a) | (b != b); });
  compare.both("nge", [](T a, T b) { return !(a >= b); });
  compare.both("nlg", [](T a, T b) { return !((a < b) | (a > b)); });
  compare.both("ngt", [](T a, T b) { return !(a > b); });
  compare.both("nle", [](T a, T b) { return !(a <= b); });
  compare.both("neq", [](T a, T b) { return !(a == b); });
  compare.both("nlt", [](T a, T b) { return !(a < b); });
  compare.vector("tru", [](T, T) { return true; });
  compare.vector("class", [](T a, u32 classes) -> bool {
    if constexpr (std::is_same_v<T, F16>)
      return classes >> class_of<16, 10>(a.code) & 1;
    else if constexpr (std::is_same_v<T, float>)
      return classes >> class_of<32, 23>(bits_of(a)) & 1;
    else
      return classes >> class_of<64, 52>(std::bit_cast<u64>(a)) & 1;
  });
}

}  // namespace

void define_compare(Table& table, const Features&) {
  define_integer_compares<i16>({table, "i16"});
  define_integer_compares<u16>({table, "u16"});
  define_integer_compares<i32>({table, "i32"});
  define_integer_compares<u32>({table, "u32"});
  define_integer_compares<i64>({table, "i64"});
  define_integer_compares<u64>({table, "u64"});
  define_float_compares<F16>({table, "f16"});
  define_float_compares<float>({table, "f32"});
  define_float_compares<double>({table, "f64"});
}

}  // namespace emulator
