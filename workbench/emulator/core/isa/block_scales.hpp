// The scales of the f8f6f4 instructions: one for each run of k in a row of A or a column of B.
#pragma once

#include "floats.hpp"
#include "wave.hpp"

namespace emulator {

constexpr int kFirstScaleSource = 3;

struct ScalePlace {
  int lane, byte;
};

inline int scales_along_k(const Instruction& instruction, int side, int wave_size) {
  if (wave_size == 64) return instruction.definition->matrix.depth / 32;
  return instruction.src[kFirstScaleSource + side].dwords == 2 ? 8 : 4;
}

// An MFMA has one scale a lane. A WMMA has all of a row's in one lane, in either half of the wave.
inline ScalePlace scale_place(const Instruction& instruction, int side, int wave_size, int index,
                              int block) {
  const Operand& scales = instruction.src[kFirstScaleSource + side];
  if (wave_size == 64)
    return {block * instruction.definition->matrix.size + index, scales.shift / 8};
  return {index + (instruction.upper_scales[side] ? 16 : 0),
          scales.kind == Operand::vector ? block : 0};
}

inline float block_scale(const Wave& wave, const Instruction& instruction, int side, int index,
                         int block) {
  const Operand& scales = instruction.src[kFirstScaleSource + side];
  if (scales.kind == Operand::absent) return 1;
  const auto [lane, byte] = scale_place(instruction, side, wave.size, index, block);
  const u32 dword = scales.kind == Operand::vector ? wave.vgpr[scales.index + byte / 4][lane]
                                                   : u32(wave.read_scalar(scales));
  const u32 code = dword >> byte % 4 * 8 & 0xff;
  switch (instruction.scale_format[side]) {
    case 0:
      return scale_of(code);
    case 1:
      return Minifloat<5, 3, 15, Specials::nan_only>::decode(code);  // its sign would be bit 8
    default:
      return OcpE4M3::decode(code & 0x7f);
  }
}

}  // namespace emulator
