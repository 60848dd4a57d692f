// Turns a lambda that computes one lane into an instruction: its parameter types are the operands.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "floats.hpp"
#include "isa/families.hpp"
#include "vector_unit.hpp"

namespace emulator {

// Several values in one operand. A Pair takes the packed modifiers, op_sel and op_sel_hi.
template <class T, int kCount>
struct Bundle {
  T at[kCount];
};
template <class T>
struct Pair {
  T low, high;
};

// A result with a carry, a comparison or SCC.
template <class T>
struct Flagged {
  T value;
  u32 flag;  // 0 or 1; a bool would keep lane loops from vectorising
};

// Operands that the assembly text does not show, or shows in a form of their own.
template <class T>
struct Old {
  T value;
};  // the destination's contents
struct Scc {
  u32 value;
};
struct Vcc {
  u32 value;
};
struct LaneId {
  u32 value;
};
struct TruthTable {
  u32 value;
};
struct Setting {
  u32 value;
};  // a constant that the instruction's modifiers give
struct Short {
  u32 value;
};  // a signed 16-bit immediate
struct Mode {
  u32 value;
  bool saturates() const { return value >> 23 & 1; }  // FP16_OVFL
};

// Describes an operand type, and converts it from and to one lane of consecutive rows.
template <class T>
struct Lane;

template <class T, int kWidth>
struct LaneBits {
  static constexpr int kBits = kWidth;
  static constexpr const char* kGiven = "text";

  static T load(const Row* rows, int lane) {
    if constexpr (kWidth == 64)
      return std::bit_cast<T>(rows[0][lane] | u64{rows[1][lane]} << 32);
    else
      return Lane<T>::from_bits(rows[0][lane]);
  }

  static void store(Row* rows, int lane, T value) {
    if constexpr (kWidth == 64) {
      rows[0][lane] = u32(std::bit_cast<u64>(value));
      rows[1][lane] = u32(std::bit_cast<u64>(value) >> 32);
    } else {
      rows[0][lane] = Lane<T>::to_bits(value);
    }
  }
};

template <std::integral T>
struct Lane<T> : LaneBits<T, 8 * sizeof(T)> {
  static constexpr const char* kType = std::is_same_v<T, bool>  ? "mask"
                                       : std::is_same_v<T, i64> ? "i64"
                                       : sizeof(T) == 8         ? "b64"
                                       : sizeof(T) == 4         ? "b32"
                                       : sizeof(T) == 2         ? "b16"
                                                                : "b8";
  static constexpr const char* kPairType = sizeof(T) == 2 ? "pk_b16" : "pk_b32";
  static T from_bits(u32 bits) { return T(bits); }
  static u32 to_bits(T value) { return u32(value) & u32(low_bits(8 * sizeof(T))); }
};

template <>
struct Lane<float> : LaneBits<float, 32> {
  static constexpr const char *kType = "f32", *kPairType = "pk_f32";
  static float from_bits(u32 bits) { return float_of(bits); }
  static u32 to_bits(float value) { return bits_of(value); }
};

template <>
struct Lane<double> : LaneBits<double, 64> {
  static constexpr const char* kType = "f64";
};

template <class Format>
struct Lane<Narrow<Format>> : LaneBits<Narrow<Format>, Format::kBits> {
  static constexpr bool kHalf = std::is_same_v<Format, Half>;
  static constexpr const char* kType = Format::kBits < 16 ? "b8" : kHalf ? "f16" : "bf16";
  static constexpr const char* kPairType = kHalf ? "pk_f16" : "pk_bf16";
  static Narrow<Format> from_bits(u32 bits) {
    return Narrow<Format>::from_code(bits & low_bits(Format::kBits));
  }
  static u32 to_bits(Narrow<Format> value) { return value.code; }
};

template <class T, int kCount>
struct Lane<Bundle<T, kCount>> {
  static constexpr int kEach = Lane<T>::kBits, kBits = kEach * kCount;
  static constexpr const char* kType = kBits == 8 ? "b8" : kBits == 16 ? "b16" : "bundle";
  static constexpr const char* kGiven = "text";

  static Bundle<T, kCount> load(const Row* rows, int lane) {
    return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
      return Bundle<T, kCount>{
          Lane<T>::from_bits(rows[kIndex * kEach / 32][lane] >> kIndex * kEach % 32)...};
    }(std::make_integer_sequence<int, kCount>());
  }

  static void store(Row* rows, int lane, const Bundle<T, kCount>& value) {
    u32 dwords[(kBits + 31) / 32] = {};
    for (int index = 0; index < kCount; ++index)
      dwords[index * kEach / 32] |= Lane<T>::to_bits(value.at[index]) << index * kEach % 32;
    for (int row = 0; row < (kBits + 31) / 32; ++row) rows[row][lane] = dwords[row];
  }
};

template <class T>
struct Lane<Pair<T>> {
  using Both = Lane<Bundle<T, 2>>;
  static constexpr int kBits = Both::kBits;
  static constexpr const char *kType = Lane<T>::kPairType, *kGiven = "text";

  static Pair<T> load(const Row* rows, int lane) {
    const auto both = Both::load(rows, lane);
    return {both.at[0], both.at[1]};
  }
  static void store(Row* rows, int lane, Pair<T> value) {
    Both::store(rows, lane, {value.low, value.high});
  }
};

template <class T>
struct Lane<Old<T>> : Lane<T> {
  static constexpr const char* kGiven = "destination";
  static Old<T> load(const Row* rows, int lane) { return {Lane<T>::load(rows, lane)}; }
  static Old<T> from_bits(u32 bits) { return {Lane<T>::from_bits(bits)}; }
};

template <class T>
struct SpecialLane : LaneBits<T, 32> {
  static constexpr const char* kType = "b32";
  static T from_bits(u32 bits) { return {bits}; }
};
template <>
struct Lane<Scc> : SpecialLane<Scc> {
  static constexpr auto kGiven = "scc";
};
template <>
struct Lane<Mode> : SpecialLane<Mode> {
  static constexpr auto kGiven = "mode";
};
template <>
struct Lane<LaneId> : SpecialLane<LaneId> {
  static constexpr auto kGiven = "lane";
};
template <>
struct Lane<Short> : SpecialLane<Short> {
  static constexpr auto kType = "short";
};
template <>
struct Lane<TruthTable> : SpecialLane<TruthTable> {
  static constexpr auto kGiven = "bitop3";
};
template <>
struct Lane<Setting> : SpecialLane<Setting> {
  static constexpr auto kGiven = "modifiers";
};
template <>
struct Lane<Vcc> : SpecialLane<Vcc> {
  static constexpr const char *kType = "mask", *kGiven = "vcc";
};

template <class T>
constexpr int kDwords = (Lane<T>::kBits + 31) / 32;

// Splits a return type into a value, a flag, or both.
template <class T>
struct Returned {
  using Value = T;
  static constexpr bool kValue = true, kFlag = false;
  static T value(const T& result) { return result; }
};
template <>
struct Returned<bool> {
  using Value = u32;
  static constexpr bool kValue = false, kFlag = true;
  static bool flag(bool result) { return result; }
};
template <class T>
struct Returned<Flagged<T>> {
  using Value = T;
  static constexpr bool kValue = true, kFlag = true;
  static T value(const Flagged<T>& result) { return result.value; }
  static u32 flag(const Flagged<T>& result) { return result.flag; }
};

template <class Function, class Call = decltype(&Function::operator())>
struct Signature;

template <class Function, class Return, class... Parameters>
struct Signature<Function, Return (Function::*)(Parameters...) const> {
  using Out = Returned<Return>;
  using Value = typename Out::Value;
  using Positions = std::index_sequence_for<Parameters...>;
  static constexpr int kResultDwords = Out::kValue ? kDwords<Value> : 0;

  static constexpr Slot kValueSlot = output(0, Lane<Value>::kType, kResultDwords);
  static constexpr std::array<Slot, sizeof...(Parameters)> kInputs = {
      input(0, -1, Lane<Parameters>::kType, kDwords<Parameters>, Lane<Parameters>::kGiven)...};

  [[gnu::flatten]] static void kernel(const Row* const* sources, Row* result, int lanes) {
    [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      const Row* const rows[] = {sources[kIndex]...};
      for (int half = 0; half < lanes; half += 32) {
        INDEPENDENT_LANES
        for (int offset = 0; offset < 32; ++offset) {
          const int lane = half + offset;
          const Return out = Function{}(Lane<Parameters>::load(rows[kIndex], lane)...);
          if constexpr (Out::kValue) Lane<Value>::store(result, lane, Out::value(out));
          if constexpr (Out::kFlag) result[kResultDwords][lane] = Out::flag(out);
        }
      }
    }(Positions{});
  }

  template <class T>
  static T scalar_operand(u64 bits) {
    if constexpr (Lane<T>::kBits == 64)
      return std::bit_cast<T>(bits);
    else
      return Lane<T>::from_bits(u32(bits));
  }

  static u32 scalar_result(const Value& value) {
    Row row;
    Lane<Value>::store(&row, 0, value);
    return row[0];
  }

  static void execute_scalar(Wave& wave, const Instruction& instruction) {
    const Return out = [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return Function{}(scalar_operand<Parameters>(wave.read_scalar(instruction.src[kIndex]))...);
    }(Positions{});
    if constexpr (kResultDwords == 2)
      wave.write_scalar(instruction.dst[0], std::bit_cast<u64>(Out::value(out)));
    else if constexpr (kResultDwords == 1)
      wave.write_scalar(instruction.dst[0], scalar_result(Out::value(out)));
    if constexpr (Out::kFlag) wave.sgpr[kScc] = Out::flag(out);
  }
};

// What sets a vector instruction apart from plain arithmetic.
struct Traits {
  Flow flow = Flow::mix;
  Pipe pipe = Pipe::valu;
  LaneKernel saturating = nullptr;  // integer arithmetic under `clamp`
  bool keeps_half = false;
  const char* syntax = "alu";
};

[[gnu::cold]] Definition alu_definition(const Slot* value, const Slot* flag,
                                        std::span<const Slot> inputs);
[[gnu::cold]] Definition vector_definition(LaneKernel kernel, const Slot* value, bool flag,
                                           std::span<const Slot> inputs, const Traits& traits);

template <class Function>
constexpr LaneKernel kernel_of(Function) {
  return Signature<Function>::kernel;
}

template <class Function>
Definition vector_op(Function, const Traits& traits = {}) {
  using S = Signature<Function>;
  return vector_definition(S::kernel, S::Out::kValue ? &S::kValueSlot : nullptr, S::Out::kFlag,
                           S::kInputs, traits);
}

template <class Function>
Definition scalar_op(Function) {
  using S = Signature<Function>;
  static constexpr Slot scc = output(1, "b32", 1, "scc");
  Definition definition = alu_definition(S::Out::kValue ? &S::kValueSlot : nullptr,
                                         S::Out::kFlag ? &scc : nullptr, S::kInputs);
  definition.execute = S::execute_scalar;
  return definition;
}

// The same operation on both halves of packed operands.
template <class Function, class Return, class... Parameters>
constexpr auto on_pairs(Return (Function::*)(Parameters...) const) {
  return [](Pair<Parameters>... pairs) -> Pair<Return> {
    return {Function{}(pairs.low...), Function{}(pairs.high...)};
  };
}

template <class Function>
constexpr auto packed(Function) {
  return on_pairs(&Function::operator());
}

// Adds lambdas to a table as vector or as scalar instructions, with a type's suffix for `*`.
struct Definer {
  Table& table;
  std::string_view suffix = "";

  template <class Function>
  void vector(std::string_view names, Function function, const Traits& traits = {}) const {
    add(table, names, vector_op(function, traits), suffix);
  }
  template <class Function>
  void scalar(std::string_view names, Function function) const {
    add(table, names, scalar_op(function), suffix);
  }
};

}  // namespace emulator
