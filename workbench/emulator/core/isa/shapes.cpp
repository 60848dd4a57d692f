#include "isa/shapes.hpp"

#include <algorithm>

#include "floats.hpp"

namespace emulator {
namespace {

typedef u32 Quad __attribute__((vector_size(16), may_alias, aligned(1)));

template <class T>
T read_unaligned(const u8* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void gather_extended(u8* const* lanes, Row* rows, int count) {
  for (int lane = 0; lane < count; ++lane) rows[0][lane] = u32(read_unaligned<T>(lanes[lane]));
}

template <int kDwords>
void gather_dwords(u8* const* lanes, Row* rows, int count) {
  for (int lane = 0; lane < count; ++lane)
    for (int dword = 0; dword < kDwords; ++dword)
      rows[dword][lane] = read_unaligned<u32>(lanes[lane] + 4 * dword);
}

// Sixteen bytes a lane is the common case: transpose four lanes at a time.
template <>
void gather_dwords<4>(u8* const* lanes, Row* rows, int count) {
  for (int lane = 0; lane < count; lane += 4) {
    auto load = [&](int offset) { return *reinterpret_cast<const Quad*>(lanes[lane + offset]); };
    auto store = [&](int row, Quad value) { *reinterpret_cast<Quad*>(&rows[row][lane]) = value; };
    const Quad a = load(0), b = load(1), c = load(2), d = load(3);
    const Quad ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    const Quad ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    const Quad cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
    const Quad cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    store(0, __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5));
    store(1, __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7));
    store(2, __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5));
    store(3, __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7));
  }
}

// Lanes exchange elements within groups of kGroup. `kSource(lane, element)` is a result's place
// among the elements that the group read, laid end to end.
template <class Element, int kBytes, int kGroup, auto kSource>
struct Transposing {
  static constexpr int kSize = sizeof(Element), kPerLane = kBytes / kSize, kPerDword = 4 / kSize;

  static void gather(u8* const* lanes, Row* rows, int count) {
    alignas(64) Element read[kLanes * kPerLane];
    for (int lane = 0; lane < count; ++lane)
      std::memcpy(read + lane * kPerLane, lanes[lane], kBytes);
    for (int first = 0; first < count; first += kGroup)
      for (int dword = 0; dword < kBytes / 4; ++dword) {
#pragma GCC unroll 1
        for (int lane = 0; lane < kGroup; ++lane) {
          u32 value = 0;
          for (int part = 0; part < kPerDword; ++part)
            value |= u32{read[first * kPerLane + kSource(lane, dword * kPerDword + part)]}
                     << 8 * kSize * part;
          rows[dword][first + lane] = value;
        }
      }
  }

  static int source_byte(int lane, int byte) {
    const int first = lane - lane % kGroup;
    return first * kBytes + kSource(lane % kGroup, byte / kSize) * kSize + byte % kSize;
  }

  static constexpr Shape kShape{.bytes = kBytes, .gather = gather, .source_byte = source_byte};
};

template <int kGroup>
constexpr int by_columns(int lane, int element) {
  return kGroup * element + lane;
}

// gfx950's 16-bit read is the common case: four lanes hold a row, and two rows make a register.
template <>
void Transposing<u16, 8, 16, by_columns<16>>::gather(u8* const* lanes, Row* rows, int count) {
  typedef u64 Lanes __attribute__((vector_size(32)));
  typedef u16 Narrow __attribute__((vector_size(32)));
  typedef u32 Wide __attribute__((vector_size(64), may_alias));
  for (int first = 0; first < count; first += 16) {
    auto row = [&](int index) {
      auto read = [&](int lane) { return read_unaligned<u64>(lanes[first + 4 * index + lane]); };
      return __builtin_convertvector(Narrow(Lanes{read(0), read(1), read(2), read(3)}), Wide);
    };
    for (int dword = 0; dword < 2; ++dword)
      *reinterpret_cast<Wide*>(&rows[dword][first]) = row(2 * dword) | row(2 * dword + 1) << 16;
  }
}

constexpr int by_blocks_of_four(int lane, int element) {
  return 8 * (8 * (element / 4) + 4 * (lane / 8) + element % 4) + lane % 8;
}

template <class T>
constexpr Shape narrow(int half = -1) {
  return {.bytes = sizeof(T), .half = half, .gather = gather_extended<T>};
}

template <class T, class Function>
constexpr Shape atomic(Function, bool is_float = std::is_floating_point_v<T>) {
  return {.bytes = sizeof(T),
          .combine = [](u64 old, u64 first, u64 second) -> u64 {
            auto typed = [](u64 bits) { return std::bit_cast<T>(BitsOf<T>(bits)); };
            return std::bit_cast<BitsOf<T>>(T(Function{}(typed(old), typed(first), typed(second))));
          },
          .is_float = is_float};
}

template <class Format>
u32 add_halves(u32 a, u32 b) {
  auto half = [=](int shift) {
    return Format::encode(Format::decode(a >> shift & 0xffff) + Format::decode(b >> shift & 0xffff))
           << shift;
  };
  return half(0) | half(16);
}

}  // namespace

Shape dword_shape(int dwords) {
  constexpr decltype(Shape::gather) gathers[] = {gather_dwords<1>, gather_dwords<2>,
                                                 gather_dwords<3>, gather_dwords<4>};
  return {.bytes = 4 * dwords, .gather = gathers[dwords - 1]};
}

Shape transposing_shape(Transpose kind) {
  constexpr Shape shapes[] = {Transposing<u16, 8, 16, by_columns<16>>::kShape,
                              Transposing<u8, 8, 16, by_columns<16>>::kShape,
                              Transposing<u16, 16, 8, by_columns<8>>::kShape,
                              Transposing<u8, 8, 16, by_blocks_of_four>::kShape};
  return shapes[int(kind)];
}

std::span<const NamedShape> load_shapes() {
  static const NamedShape shapes[] = {
      {"u8", "ubyte", "u8", narrow<u8>()},
      {"i8", "sbyte", "i8", narrow<i8>()},
      {"u16", "ushort", "u16", narrow<u16>()},
      {"i16", "sshort", "i16", narrow<i16>()},
      {"b32", "dword", "b32", dword_shape(1)},
      {"b64", "dwordx2", "b64", dword_shape(2)},
      {"b96", "dwordx3", "b96", dword_shape(3)},
      {"b128", "dwordx4", "b128", dword_shape(4)},
      {"u8_d16", "ubyte_d16", "d16_u8", narrow<u8>(0)},
      {"i8_d16", "sbyte_d16", "d16_i8", narrow<i8>(0)},
      {"u16_d16", "short_d16", "d16_b16", narrow<u16>(0)},
      {"u8_d16_hi", "ubyte_d16_hi", "d16_hi_u8", narrow<u8>(1)},
      {"i8_d16_hi", "sbyte_d16_hi", "d16_hi_i8", narrow<i8>(1)},
      {"u16_d16_hi", "short_d16_hi", "d16_hi_b16", narrow<u16>(1)},
  };
  return shapes;
}

std::span<const NamedShape> store_shapes() {
  static const NamedShape shapes[] = {
      {"b8", "byte", "b8", narrow<u8>()},
      {"b16", "short", "b16", narrow<u16>()},
      {"b32", "dword", "b32", dword_shape(1)},
      {"b64", "dwordx2", "b64", dword_shape(2)},
      {"b96", "dwordx3", "b96", dword_shape(3)},
      {"b128", "dwordx4", "b128", dword_shape(4)},
      {"b8_d16_hi", "byte_d16_hi", "d16_hi_b8", narrow<u8>(1)},
      {"b16_d16_hi", "short_d16_hi", "d16_hi_b16", narrow<u16>(1)},
  };
  return shapes;
}

// In the LDS names, `*` is where the form that returns the old value has "rtn_".
std::span<const NamedShape> atomic_shapes() {
  auto sum = [](auto old, auto value, auto) { return old + value; };
  auto difference = [](auto old, auto value, auto) { return old - value; };
  auto smaller = [](auto old, auto value, auto) { return std::min(old, value); };
  auto larger = [](auto old, auto value, auto) { return std::max(old, value); };
  auto min_float = [](auto old, auto value, auto) { return min_number(old, value); };
  auto max_float = [](auto old, auto value, auto) { return max_number(old, value); };
  auto both = [](auto old, auto value, auto) { return old & value; };
  auto either = [](auto old, auto value, auto) { return old | value; };
  auto differing = [](auto old, auto value, auto) { return old ^ value; };
  auto swap = [](auto, auto value, auto) { return value; };
  auto increment = [](auto old, auto limit, auto) { return old >= limit ? 0 : old + 1; };
  auto decrement = [](auto old, auto limit, auto) { return !old || old > limit ? limit : old - 1; };
  auto swap_if = [](auto old, auto value, auto expected) { return old == expected ? value : old; };
  auto if_swap = [](auto old, auto expected, auto value) { return old == expected ? value : old; };
  auto sum_f16 = [](u32 old, u32 value, u32) { return add_halves<Half>(old, value); };
  auto sum_bf16 = [](u32 old, u32 value, u32) { return add_halves<Bfloat>(old, value); };
  static const NamedShape shapes[] = {
      {"ds_add_*u32", "add", "add_u32", atomic<u32>(sum)},
      {"ds_add_*u64", "add_x2", "add_u64", atomic<u64>(sum)},
      {"ds_sub_*u32", "sub", "sub_u32", atomic<u32>(difference)},
      {"ds_sub_*u64", "sub_x2", "sub_u64", atomic<u64>(difference)},
      {"ds_min_*i32", "smin", "min_i32", atomic<i32>(smaller)},
      {"ds_min_*u32", "umin", "min_u32", atomic<u32>(smaller)},
      {"ds_min_*i64", "smin_x2", "min_i64", atomic<i64>(smaller)},
      {"ds_min_*u64", "umin_x2", "min_u64", atomic<u64>(smaller)},
      {"ds_max_*i32", "smax", "max_i32", atomic<i32>(larger)},
      {"ds_max_*u32", "umax", "max_u32", atomic<u32>(larger)},
      {"ds_max_*i64", "smax_x2", "max_i64", atomic<i64>(larger)},
      {"ds_max_*u64", "umax_x2", "max_u64", atomic<u64>(larger)},
      {"ds_and_*b32", "and", "and_b32", atomic<u32>(both)},
      {"ds_and_*b64", "and_x2", "and_b64", atomic<u64>(both)},
      {"ds_or_*b32", "or", "or_b32", atomic<u32>(either)},
      {"ds_or_*b64", "or_x2", "or_b64", atomic<u64>(either)},
      {"ds_xor_*b32", "xor", "xor_b32", atomic<u32>(differing)},
      {"ds_xor_*b64", "xor_x2", "xor_b64", atomic<u64>(differing)},
      {"ds_inc_*u32", "inc", "inc_u32", atomic<u32>(increment)},
      {"ds_inc_*u64", "inc_x2", "inc_u64", atomic<u64>(increment)},
      {"ds_dec_*u32", "dec", "dec_u32", atomic<u32>(decrement)},
      {"ds_dec_*u64", "dec_x2", "dec_u64", atomic<u64>(decrement)},
      {"ds_wrxchg_*b32 ds_storexchg_*b32", "swap", "swap_b32", atomic<u32>(swap)},
      {"ds_wrxchg_*b64 ds_storexchg_*b64", "swap_x2", "swap_b64", atomic<u64>(swap)},
      {"ds_cmpstore_*b32", "cmpswap", "cmpswap_b32", atomic<u32>(swap_if)},
      {"ds_cmpstore_*b64", "cmpswap_x2", "cmpswap_b64", atomic<u64>(swap_if)},
      {"ds_cmpst_*b32", nullptr, nullptr, atomic<u32>(if_swap)},
      {"ds_cmpst_*b64", nullptr, nullptr, atomic<u64>(if_swap)},
      {"ds_add_*f32", "add_f32", "add_f32", atomic<float>(sum)},
      {"ds_add_*f64", "add_f64", "add_f64", atomic<double>(sum)},
      {"ds_min_*f32 ds_min_num_*f32", nullptr, "min_num_f32", atomic<float>(min_float)},
      {"ds_max_*f32 ds_max_num_*f32", nullptr, "max_num_f32", atomic<float>(max_float)},
      {"ds_min_*f64 ds_min_num_*f64", "min_f64", "min_num_f64", atomic<double>(min_float)},
      {"ds_max_*f64 ds_max_num_*f64", "max_f64", "max_num_f64", atomic<double>(max_float)},
      {"ds_pk_add_*f16", "pk_add_f16", "pk_add_f16", atomic<u32>(sum_f16, true)},
      {"ds_pk_add_*bf16", "pk_add_bf16", "pk_add_bf16", atomic<u32>(sum_bf16, true)},
  };
  return shapes;
}

}  // namespace emulator
