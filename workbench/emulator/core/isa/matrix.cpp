// MFMA and WMMA.
//
// Lane l holds row l % size of A and column l % size of B. Unpacking element e of all lanes thus
// gives wave / size slices of k, each contiguous. A and B order k alike, so only the block-scaled
// instructions need to know which k a slice is.
#include "isa/matrix.hpp"

#include <algorithm>

#include "floats.hpp"
#include "isa/block_scales.hpp"
#include "isa/families.hpp"

namespace emulator {
namespace {

#if defined(__AVX512F__)
constexpr int kHostLanes = 16, kHostAccumulators = 16;
#elif defined(__AVX2__)
constexpr int kHostLanes = 8, kHostAccumulators = 8;
#else
constexpr int kHostLanes = 4, kHostAccumulators = 8;
#endif
typedef float HostVector __attribute__((vector_size(4 * kHostLanes), may_alias));

// An f32 of which only 10 mantissa bits count. The manual does not say how the rest are rounded.
struct Xf32 {
  static constexpr int kBits = 32;
  static float decode(u32 bits) { return float_of(bits & ~0x1fffu); }
};

struct Single {
  static constexpr int kBits = 32;
  static float decode(u32 bits) { return float_of(bits); }
};

struct Byte {
  static constexpr int kBits = 8;
};

// Registers are read as they are; a constant is the same in all of them.
const Row* operand_rows(const Wave& wave, const Operand& operand, int count, Row* scratch) {
  if (operand.kind == Operand::vector) return &wave.vgpr[operand.index];
  for (int row = 0; row < count; ++row) broadcast(scratch[row], u32(wave.read_scalar(operand)));
  return scratch;
}

template <class Format, int kWave>
void unpack(const Wave& wave, const Operand& operand, int elements, float* __restrict slices) {
  Row scratch[16];
  const Row* rows = operand_rows(wave, operand, (elements * Format::kBits + 31) / 32, scratch);
#pragma GCC unroll 4
  for (int element = 0; element < elements; ++element) {
    const int start = element * Format::kBits, shift = start % 32;
    const Row* row = rows + start / 32;
    for (int lane = 0; lane < kWave; ++lane) {
      u32 code = row[0][lane] >> shift;
      if (32 % Format::kBits && shift + Format::kBits > 32) code |= row[1][lane] << (32 - shift);
      slices[element * kWave + lane] = Format::decode(code);
    }
  }
}

template <int kSize, int kWave>
[[gnu::noinline]] void accumulate(Wave& wave, const Instruction& instruction, const float* a,
                                  const float* b, int depth) {
  constexpr int kGroups = kWave / kSize, kResultRows = kSize / kGroups;
  constexpr int kVectors = kSize / kHostLanes, kBlock = kHostAccumulators / kVectors;
  Row scratch[kResultRows];
  const Row* addend = operand_rows(wave, instruction.src[2], kResultRows, scratch);
  Row* result = &wave.vgpr[instruction.dst[0].index];
  if (addend != result && instruction.src[2].kind == Operand::vector &&
      std::abs(addend - result) < kResultRows)
    addend = std::copy_n(addend, kResultRows, scratch) - kResultRows;

#pragma GCC unroll 4
  for (int first = 0; first < kSize; first += kBlock) {
    HostVector sums[kBlock][kVectors];
#pragma GCC unroll 16
    for (int slot = 0; slot < kBlock; ++slot) {
      const int reg = (first + slot) / kGroups, group = (first + slot) % kGroups;
      for (int part = 0; part < kVectors; ++part)
        sums[slot][part] =
            reinterpret_cast<const HostVector*>(addend[reg].lane + group * kSize)[part];
    }
    for (int k = 0; k < depth; ++k) {
      const auto* columns = reinterpret_cast<const HostVector*>(b + k * kSize);
#pragma GCC unroll 16
      for (int slot = 0; slot < kBlock; ++slot) {
        const int reg = (first + slot) / kGroups, group = (first + slot) % kGroups;
        const float factor = a[k * kSize + accumulator_row(kSize, kWave, reg, group)];
        for (int part = 0; part < kVectors; ++part) sums[slot][part] += factor * columns[part];
      }
    }
#pragma GCC unroll 16
    for (int slot = 0; slot < kBlock; ++slot) {
      const int reg = (first + slot) / kGroups, group = (first + slot) % kGroups;
      for (int part = 0; part < kVectors; ++part)
        reinterpret_cast<HostVector*>(result[reg].lane + group * kSize)[part] = sums[slot][part];
    }
  }
}

template <int kSize, int kDepth, int kWave, class A, class B>
void multiply(Wave& wave, const Instruction& instruction) {
  alignas(64) float a[kDepth * kSize], b[kDepth * kSize];
  unpack<A, kWave>(wave, instruction.src[0], kDepth * kSize / kWave, a);
  unpack<B, kWave>(wave, instruction.src[1], kDepth * kSize / kWave, b);
  accumulate<kSize, kWave>(wave, instruction, a, b, kDepth);
}

template <class Format>
auto factor_of(const Instruction& instruction, int side, u32 code) {
  if constexpr (std::is_same_v<Format, Byte>)
    return instruction.format[side] ? u32(u8(code)) : u32(i8(code));
  else
    return Format::decode(code);
}

u32 multiply_add(u32 a, u32 b, u32 sum) { return a * b + sum; }
u32 multiply_add(float a, float b, u32 sum) { return bits_of(std::fma(a, b, float_of(sum))); }

// Any shape, with broadcasts, and for factors whose products are not exact in a float.
template <class Format>
void multiply_slowly(Wave& wave, const Instruction& instruction) {
  constexpr int kPerDword = 32 / Format::kBits, kMostFactors = 1024;
  const MatrixShape& shape = instruction.definition->matrix;
  const int width = shape.size * shape.blocks, result_rows = instruction.definition->result_dwords;
  Row scratch[kWidestOperand], result[kWidestOperand];
  decltype(factor_of<Format>(instruction, 0, 0)) factors[2][kMostFactors];
  for (int side = 0; side < 2; ++side) {
    const Row* rows = operand_rows(wave, instruction.src[side], 16, scratch);
    for (int element = 0; element < shape.depth * width / wave.size; ++element)
      for (int lane = 0; lane < wave.size; ++lane) {
        const u32 dword = rows[element / kPerDword][factor_lane(instruction, side, lane)];
        factors[side][element * wave.size + lane] =
            factor_of<Format>(instruction, side, dword >> element % kPerDword * Format::kBits);
      }
  }
  std::copy_n(operand_rows(wave, instruction.src[2], result_rows, scratch), result_rows, result);
  for (int reg = 0; reg < result_rows; ++reg)
    for (int group = 0; group < wave.size / shape.size; ++group) {
      const auto [row, first_column] = result_run(shape, wave.size, reg, group);
      u32* sums = result[reg].lane + group * shape.size;
      for (int k = 0; k < shape.depth; ++k)
        for (int column = 0; column < shape.size; ++column)
          sums[column] = multiply_add(factors[0][k * width + row],
                                      factors[1][k * width + first_column + column], sums[column]);
    }
  std::copy_n(result, result_rows, &wave.vgpr[instruction.dst[0].index]);
}

// A or B of an f8f6f4 instruction, in the true order of k, with a scale for each 16 of k.
template <int kSize, int kDepth, int kWave>
struct ScaledFactor {
  alignas(64) float values[kDepth][kSize], scales[kDepth / 16][kSize];
  bool moderate = true;  // no product of two scaled values can leave a float's range

  ScaledFactor(const Wave& wave, const Instruction& instruction, int side) {
    constexpr int kGroups = kWave / kSize, kElements = kDepth / kGroups;
    constexpr decltype(&unpack<OcpE4M3, kWave>) kUnpackers[] = {
        unpack<OcpE4M3, kWave>, unpack<OcpE5M2, kWave>, unpack<E2M3, kWave>, unpack<E3M2, kWave>,
        unpack<E2M1, kWave>};
    const int format = instruction.format[side], run = format < 2 ? 16 : 32;
    if (format > 4) throw Fault("the matrix format " + std::to_string(format) + " does not exist");
    alignas(64) float slices[kDepth * kSize];
    kUnpackers[format](wave, instruction.src[side], kElements, slices);
    for (int element = 0; element < kElements; ++element)
      for (int group = 0; group < kGroups; ++group)
        std::copy_n(slices + element * kWave + group * kSize, kSize,
                    values[run * (kGroups * (element / run) + group) + element % run]);

    const int blocks = scales_along_k(instruction, side, kWave);
    for (int part = 0; part < kDepth / 16; ++part)
      for (int index = 0; index < kSize; ++index) {
        const float scale =
            block_scale(wave, instruction, side, index, part * 16 * blocks / kDepth);
        scales[part][index] = scale;
        moderate &= scale >= 0x1p-40f && scale <= 0x1p40f;
      }
  }

  const float* scaled() {
    for (int k = 0; k < kDepth; ++k)
      for (int index = 0; index < kSize; ++index) values[k][index] *= scales[k / 16][index];
    return &values[0][0];
  }
};

template <int kSize, int kDepth, int kWave>
void multiply_scaled(Wave& wave, const Instruction& instruction) {
  ScaledFactor<kSize, kDepth, kWave> a(wave, instruction, 0), b(wave, instruction, 1);
  if (a.moderate && b.moderate)
    return accumulate<kSize, kWave>(wave, instruction, a.scaled(), b.scaled(), kDepth);

  // The hardware scales the dot products, so a huge scale and a tiny one cancel.
  constexpr int kResultRows = kSize * kSize / kWave;
  Row scratch[kResultRows], result[kResultRows];
  const Row* addend = operand_rows(wave, instruction.src[2], kResultRows, scratch);
  for (int reg = 0; reg < kResultRows; ++reg)
    for (int first = 0; first < kWave; first += kSize) {
      const int row = accumulator_row(kSize, kWave, reg, first / kSize);
      double sums[kSize] = {};
      for (int k = 0; k < kDepth; ++k)
        for (int column = 0; column < kSize; ++column)
          sums[column] += double(a.values[k][row]) * a.scales[k / 16][row] * b.values[k][column] *
                          b.scales[k / 16][column];
      for (int lane = first; lane < first + kSize; ++lane)
        result[reg][lane] = bits_of(float(sums[lane - first] + float_of(addend[reg][lane])));
    }
  for (int reg = 0; reg < kResultRows; ++reg)
    std::copy_n(result[reg].lane, kWave, wave.vgpr[instruction.dst[0].index + reg].lane);
}

Definition matrix_definition(Handler execute, MatrixShape shape, int wave_size,
                             const char* syntax = "matrix") {
  const int rows = shape.blocks * shape.size * shape.size / wave_size;
  return {.execute = execute,
          .pipe = Pipe::matrix,
          .flow = Flow::matrix,
          .result_dwords = rows,
          .matrix = shape,
          .slots = {output(0, "registers", rows), input(0, 0, "b32"), input(1, 1, "b32"),
                    input(2, 2, "b32")},
          .syntax = syntax};
}

std::string shape_name(int size, int depth) {
  return std::to_string(size) + "x" + std::to_string(size) + "x" + std::to_string(depth);
}

template <int kSize, int kDepth, int kWave, class A, class B = A>
void define_product(Table& table, const std::string& types) {
  add(table,
      (kWave == 64 ? "v_mfma_f32_" : "v_wmma_f32_") + shape_name(kSize, kDepth) + "_" + types,
      matrix_definition(multiply<kSize, kDepth, kWave, A, B>, {kSize, kDepth, A::kBits}, kWave));
}

template <int kSize, int kDepth, int kWave>
void define_16_bit(Table& table) {
  define_product<kSize, kDepth, kWave, Half>(table, "f16");
  define_product<kSize, kDepth, kWave, Bfloat>(table, "bf16");
}

template <int kSize, int kDepth, int kWave, class Fp8, class Bf8>
void define_8_bit(Table& table) {
  define_product<kSize, kDepth, kWave, Fp8, Fp8>(table, "fp8_fp8");
  define_product<kSize, kDepth, kWave, Fp8, Bf8>(table, "fp8_bf8");
  define_product<kSize, kDepth, kWave, Bf8, Fp8>(table, "bf8_fp8");
  define_product<kSize, kDepth, kWave, Bf8, Bf8>(table, "bf8_bf8");
}

template <int kSize, int kDepth>
void define_integer_product(Table& table) {
  add(table, "v_mfma_i32_*_i8",
      matrix_definition(multiply_slowly<Byte>, {kSize, kDepth, 8}, kLanes, ""),
      shape_name(kSize, kDepth));
}

template <int kSize, int kDepth, int kWave>
void define_f8f6f4(Table& table) {
  auto define = [&](const std::string& kind, int scale_dwords) {
    Definition definition = matrix_definition(multiply_scaled<kSize, kDepth, kWave>,
                                              {kSize, kDepth, 8}, kWave, "matrix_formats");
    for (int side = 0; scale_dwords && side < 2; ++side)
      definition.slots.push_back(input(kFirstScaleSource + side, -1, "b32", scale_dwords));
    add(table, (kWave == 64 ? "v_mfma_" : "v_wmma_") + kind + "f32_*_f8f6f4", definition,
        shape_name(kSize, kDepth));
  };
  define("", 0);
  define("scale_", 1);
  if (kWave == 32) define("scale16_", 2);
}

// These have as many blocks as fill the lanes, and a lane holds every k of its row or column.
void define_multi_block(Table& table, int size) {
  auto define = [&](const char* name, Handler execute, int depth, int bits) {
    const MatrixShape shape{size, depth, bits, kLanes / size};
    const char* syntax = bits == Byte::kBits ? "integer_broadcasts" : "matrix_broadcasts";
    add(table, name, matrix_definition(execute, shape, kLanes, syntax),
        shape_name(size, depth) + "_" + std::to_string(shape.blocks) + "b");
  };
  define("v_mfma_f32_*_f32", multiply_slowly<Single>, 1, 32);
  define("v_mfma_f32_*_f16", multiply_slowly<Half>, 4, 16);
  define("v_mfma_f32_*_bf16", multiply_slowly<Bfloat>, 4, 16);
  define("v_mfma_i32_*_i8", multiply_slowly<Byte>, 4, 8);
}

// Each MFMA of one block comes as 32x32 with depth kDepth and as 16x16 with twice that.
template <int kSize>
void define_mfma(Table& table, const Features& features) {
  constexpr int kDepth = 256 / kSize;
  define_16_bit<kSize, kDepth, 64>(table);
  define_integer_product<kSize, 2 * kDepth>(table);
  add(table, "v_mfma_f32_*_f32",
      matrix_definition(multiply_slowly<Single>, {kSize, kDepth / 4, 32}, 64, "matrix_broadcasts"),
      shape_name(kSize, kDepth / 4));
  if (features.xf32_matrix) define_product<kSize, kDepth / 2, 64, Xf32>(table, "xf32");
  if (features.fnuz_fp8)
    define_8_bit<kSize, 2 * kDepth, 64, FnuzE4M3, FnuzE5M2>(table);
  else
    define_8_bit<kSize, 2 * kDepth, 64, OcpE4M3, OcpE5M2>(table);
  if (!features.deep_matrix) return;
  define_16_bit<kSize, 2 * kDepth, 64>(table);
  define_integer_product<kSize, 4 * kDepth>(table);
  define_f8f6f4<kSize, 8 * kDepth, 64>(table);
}

void define_deep_wmma(Table& table) {
  define_16_bit<16, 32, 32>(table);
  define_8_bit<16, 64, 32, OcpE4M3, OcpE5M2>(table);
  define_8_bit<16, 128, 32, OcpE4M3, OcpE5M2>(table);
  define_f8f6f4<16, 128, 32>(table);
  add(table, "v_wmma_i32_16x16x64_iu8",
      matrix_definition(multiply_slowly<Byte>, {16, 64, 8}, 32, "integer_signs"));
  add(table, "v_wmma_f32_16x16x4_f32", matrix_definition(multiply_slowly<Single>, {16, 4, 32}, 32));
}

}  // namespace

void define_matrix(Table& table, const Features& features) {
  if (features.mfma) {
    define_mfma<32>(table, features);
    define_mfma<16>(table, features);
    for (const int size : {32, 16, 4}) define_multi_block(table, size);
  }
  if (features.wmma && features.deep_matrix) define_deep_wmma(table);
}

}  // namespace emulator
