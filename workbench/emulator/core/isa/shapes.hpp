// The widths and atomic operations that LDS, global, buffer and scratch instructions share.
#pragma once

#include <span>

#include "isa/families.hpp"
#include "wave.hpp"

namespace emulator {

// The sources of every memory instruction stand at these positions.
constexpr int kData = 0, kSecondData = 1, kAddress = 2, kBase = 3, kScalarOffset = 4, kLdsBase = 5;

// One access, with the ending of its mnemonic in each place where it occurs.
struct NamedShape {
  const char *lds, *in_dwords, *sized;
  Shape shape;
};

std::span<const NamedShape> load_shapes();
std::span<const NamedShape> store_shapes();
std::span<const NamedShape> atomic_shapes();
Shape dword_shape(int dwords);

enum class Transpose { gfx950_16_bit, gfx950_8_bit, gfx1250_16_bit, gfx1250_8_bit };
Shape transposing_shape(Transpose kind);

// On gfx1250, Triton switches off a lane of an LDS write by giving it the address INT_MAX.
inline LaneMask switched_off(const Row& lds_address) {
  LaneMask lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= LaneMask{lds_address[lane] == 0x7fffffff} << lane;
  return lanes;
}

// Issues an LDS access whose addresses the transfer already holds.
void issue_lds(Wave& wave, Transfer& transfer);

}  // namespace emulator
