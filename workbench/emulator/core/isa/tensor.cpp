#include "isa/tensor.hpp"

#include <algorithm>
#include <array>

#include "isa/families.hpp"

namespace emulator {
namespace {

// Bits `high` down to `low` of one group of scalar registers. A missing group reads as zeros.
u64 field(const Wave& wave, const Operand& group, int high, int low) {
  if (group.kind != Operand::scalar) return 0;
  const int first = group.index + low / 32;
  const auto window = static_cast<unsigned __int128>(wave.sgpr[first + 2]) << 64 | wave.pair(first);
  return u64(window >> low % 32) & low_bits(high - low + 1);
}

// Appends one row of the tile, cut where padding falls in it.
void add_row(Wave& wave, Transfer& transfer, const TensorDescriptor& box, u64 lds_start,
             u64 dense_offset, u64 address, u64 valid) {
  const bool writing = transfer.definition().access == Access::copy_from_lds;
  // A store ignores padding, and does not read what it would drop.
  const u64 pad = writing ? 0 : box.pad_bytes;
  const u64 row_bytes = writing ? valid : box.tile[0] * box.element_bytes;
  u8* const host = valid ? wave.group->memory->resolve(address, valid, writing) : nullptr;
  if (valid) wave.group->reach(address);
  for (u64 done = 0; done < row_bytes;) {
    const u64 offset = dense_offset + done;
    const u64 until_pad = pad ? box.pad_interval - offset % box.pad_interval : row_bytes;
    const u64 bytes = std::min(row_bytes - done, until_pad);
    const u64 inside = done < valid ? std::min(bytes, valid - done) : 0;
    transfer.runs.push_back({u32(lds_start + offset + offset / box.pad_interval * pad), u32(bytes),
                             u32(inside), address + done, inside ? host + done : nullptr});
    done += bytes;
  }
}

void add_tile(Wave& wave, Transfer& transfer, const TensorDescriptor& box, u64 iteration) {
  const u64 size = box.element_bytes, row_bytes = box.tile[0] * size;
  // Dimensions above the highest one with a tile length do not exist.
  int rank = TensorDescriptor::kRank;
  while (rank > 1 && !box.tile[rank - 1]) --rank;
  double total_bytes = row_bytes * box.iterations;
  u64 rows = 1;
  for (int dimension = 1; dimension < rank; ++dimension) {
    rows *= std::max<u64>(box.tile[dimension], 1);
    total_bytes *= std::max<u64>(box.tile[dimension], 1);
  }
  if (total_bytes > 1 << 22)
    throw Fault("the tensor descriptor's tile is many times larger than LDS");

  for (u64 row = 0; row < rows; ++row) {
    u64 elements = iteration * box.global_step, remaining = row;
    bool inside = true;
    for (int dimension = 1; dimension < rank; ++dimension) {
      const u64 length = std::max<u64>(box.tile[dimension], 1);
      const u64 coordinate = box.gathers ? box.gathered_rows[row] : remaining % length;
      remaining /= length;
      inside &= coordinate < box.tensor[dimension];
      elements += coordinate * box.stride[dimension];
    }
    add_row(wave, transfer, box, box.lds_address + iteration * box.lds_step * size, row * row_bytes,
            box.global_address + elements * size,
            inside ? std::min(box.tile[0], box.tensor[0]) * size : 0);
  }
}

void execute_tensor_copy(Wave& wave, const Instruction& instruction) {
  const TensorDescriptor box(wave, instruction);
  if (box.active && (box.signals_barrier || box.multicasts))
    throw Fault("the emulator lacks tensor copies that multicast or signal an LDS barrier");
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::copy);
  const bool moves = box.active && box.tile[0] && (!box.gathers || box.tile[1]);
  for (u64 iteration = 0; moves && iteration < box.iterations; ++iteration)
    add_tile(wave, transfer, box, iteration);
  wave.transfers.issue(wave);
}

}  // namespace

TensorDescriptor::TensorDescriptor(const Wave& wave, const Instruction& instruction) {
  auto bits = [&](int group, int high, int low) {
    return field(wave, instruction.src[group], high, low);
  };
  active = bits(0, 1, 0);
  gathers = bits(0, 31, 31);
  lds_address = bits(0, 63, 32);
  global_address = bits(0, 120, 64);
  multicasts = bits(1, 15, 0) > 1;
  element_bytes = 1 << bits(1, 17, 16);
  signals_barrier = bits(1, 18, 18);
  iterates = bits(1, 19, 19) && !gathers;
  pad_interval = 8 << bits(1, 24, 22);
  pad_bytes = bits(1, 20, 20) ? 4 * (bits(1, 31, 25) + 1) : 0;
  std::ranges::copy(std::array{bits(1, 79, 48), bits(1, 111, 80), bits(2, 31, 0), bits(2, 63, 32),
                               bits(3, 79, 48)},
                    tensor);
  std::ranges::copy(std::array{bits(1, 127, 112), bits(1, 143, 128), bits(1, 159, 144),
                               bits(2, 127, 112), bits(3, 95, 80)},
                    tile);
  std::ranges::copy(
      std::array{u64{1}, bits(1, 207, 160), bits(1, 255, 208), bits(2, 111, 64), bits(3, 47, 0)},
      stride);
  // Both modes reuse the fields of the outer dimensions.
  if (iterates) {
    iterations = tile[3] + 1;
    lds_step = tensor[3];
    global_step = stride[3];
    tile[3] = tile[4] = 0;
  }
  if (gathers) {
    const int width = bits(0, 30, 30) ? 32 : 16;
    tile[1] = std::min<u64>(tile[1], 256 / width);
    tile[2] = tile[3] = tile[4] = 0;
    for (int start = 0; start < int(tile[1]) * width; start += width)
      gathered_rows.push_back(bits(2 + start / 128, start % 128 + width - 1, start % 128));
  }
}

void define_tensor(Table& table, const Features& features) {
  if (!features.tensor_copies) return;
  Definition copy{.execute = execute_tensor_copy,
                  .pipe = Pipe::tensor,
                  .queue = Queue::tensor,
                  .access = Access::copy_to_lds,
                  .flow = Flow::memory,
                  .slots = {input(0), input(1), input(2, -1, "registers", 0, "optional"),
                            input(3, -1, "registers", 0, "optional")},
                  .syntax = "memory"};
  add(table, "tensor_load_to_lds", copy);
  copy.access = Access::copy_from_lds;
  add(table, "tensor_store_from_lds", copy);
}

}  // namespace emulator
