#include "monitor/buffer_ranges.hpp"

#include "isa/shapes.hpp"

namespace emulator {
namespace {

constexpr u64 k2GiB = u64{1} << 31, k4GiB = u64{1} << 32;
// A size may leave out the padding of its last row, and a mask cuts off no more than a tile.
constexpr u64 kMostPadding = 1 << 12, kLargestTile = 1 << 20;

// Kernels give these offsets to the lanes that they mask.
bool is_masking_offset(u32 offset) { return offset - (k2GiB - 1) < 2 || offset >= k4GiB - 16; }

bool is_just_below(u64 value, u64 limit) { return limit - value < kMostPadding; }

}  // namespace

// A range is usually a mask, and then it too ends inside the array. So only two ranges count: the
// rest of the array modulo 4 GiB, and the most that 31 or 32 bits hold.
void check_buffer_range(FindingLog& log, const Wave& wave, const Transfer& transfer) {
  const Instruction& instruction = *transfer.instruction;
  const Definition& definition = transfer.definition();
  const Operand& descriptor = instruction.src[kBase];
  const bool loads = definition.access == Access::read || definition.access == Access::copy_to_lds;
  if (descriptor.dwords != 4 || definition.pipe != Pipe::vmem || !loads || instruction.idxen)
    return;
  const bool is_wide = wave.features().wide_buffers;
  const u64 low = wave.pair(descriptor.index), high = wave.pair(descriptor.index + 2);
  const u64 base = low & low_bits(is_wide ? 57 : 48);
  const Region* const region = wave.group->memory->nearest(base);
  if (!region || region->size <= k2GiB - kMostPadding || base - region->base >= region->size)
    return;

  const u64 range = is_wide ? low >> 57 | (high & low_bits(38)) << 7 : u32(high);
  const u64 rest = region->base + region->size - base;
  const bool has_wrapped = rest >= k4GiB && is_just_below(range, rest % k4GiB);
  if (!has_wrapped && !is_just_below(range, k2GiB) && !is_just_below(range, k4GiB)) return;
  const Row& offsets = wave.vgpr[instruction.src[kAddress].index];
  const u64 bytes = definition.shape.bytes;
  for_each_lane(transfer.exec, [&](int lane) {
    const u64 offset = transfer.address[lane] - base;
    if (transfer.valid[lane] == bytes || offset + bytes > rest) return;
    if (instruction.offen && is_masking_offset(offsets[lane])) return;
    // Of many equal slices, one always ends a multiple of 4 GiB before the array does.
    if (has_wrapped && base != region->base && offset < range + kLargestTile) return;
    const Party load{instruction.index, wave.id, i64(wave.steps)};
    log.add({Hazard::range_overflow, load, load}).cover(transfer.address[lane], bytes);
  });
}

}  // namespace emulator
