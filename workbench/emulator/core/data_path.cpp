// Moves a transfer's bytes between registers, LDS and global memory.
#include <algorithm>

#include "global_access.hpp"
#include "monitor/monitor.hpp"
#include "wave.hpp"

namespace emulator {
namespace {

// Host addresses for all lanes. A lane that is masked off, or that is not wholly in range, points
// at a stand-in that holds zeros after its valid bytes.
struct LanePointers {
  u8* at[kLanes];
  u8* real[kLanes];
  u8 valid[kLanes];
  LaneMask redirected = 0;
  alignas(16) u8 stand_in[kLanes][16];

  void set(int lane, u8* host, int valid_bytes, int bytes) {
    if (valid_bytes == bytes) {
      at[lane] = host;
      return;
    }
    redirected |= LaneMask{1} << lane;
    real[lane] = host;
    valid[lane] = valid_bytes;
    at[lane] = stand_in[lane];
    std::memset(stand_in[lane], 0, sizeof stand_in[lane]);
    if (valid_bytes) std::memcpy(stand_in[lane], host, valid_bytes);
  }

  void write_back() {
    for_each_lane(redirected, [&](int lane) {
      if (valid[lane]) std::memcpy(real[lane], stand_in[lane], valid[lane]);
    });
  }
};

void point_into_lds(Wave& wave, const Transfer& transfer, int piece, LanePointers& pointers) {
  std::vector<u8>& lds = wave.group->lds;
  const Row& address = transfer.lds_address[piece];
  const int bytes = transfer.definition().shape.bytes, lanes = wave.size;
  u32 highest = 0;
  for (int lane = 0; lane < lanes; ++lane) highest = std::max(highest, address[lane]);
  u8* const base = lds.data();
  if (transfer.exec == wave.all_lanes() && u64{highest} + bytes <= lds.size()) {
    for (int lane = 0; lane < lanes; ++lane) pointers.at[lane] = base + address[lane];
    return;
  }
  for (int lane = 0; lane < lanes; ++lane) {
    const bool starts_inside = has_lane(transfer.exec, lane) && address[lane] < lds.size();
    const int valid = starts_inside ? std::min<u64>(bytes, lds.size() - address[lane]) : 0;
    pointers.set(lane, valid ? base + address[lane] : nullptr, valid, bytes);
  }
}

u8* scratch_at(Wave& wave, int lane, u32 offset, int bytes) {
  const u64 size = wave.group->scratch_bytes;
  if (u64{offset} + bytes > size)
    throw Fault("an access at byte " + std::to_string(i32(offset)) + " is outside the " +
                std::to_string(size) + " bytes of scratch memory");
  return wave.scratch.data() + lane * size + offset;
}

void stand_in_for_missing(const Wave& wave, const Transfer& transfer, LanePointers& pointers) {
  const int bytes = transfer.definition().shape.bytes;
  for (int lane = 0; lane < wave.size; ++lane)
    pointers.set(lane, pointers.at[lane], pointers.at[lane] ? transfer.valid[lane] : 0, bytes);
}

void store_lane(u8* to, const Row* rows, int lane, int bytes) {
  if (bytes == 1)
    *to = u8(rows[0][lane]);
  else if (bytes == 2)
    std::memcpy(to, &rows[0].lane[lane], 2);
  else
    for (int dword = 0; dword < bytes / 4; ++dword)
      std::memcpy(to + 4 * dword, &rows[dword].lane[lane], 4);
}

// Applies an atomic lane by lane, and leaves the old values in the transfer's data.
void combine_lanes(Transfer& transfer, LanePointers& pointers) {
  const Shape& shape = transfer.definition().shape;
  Row* data = transfer.data;
  const bool wide = shape.bytes == 8;
  for_each_lane(transfer.exec, [&](int lane) {
    auto operand = [&](int which) {
      return wide ? data[2 * which][lane] | u64{data[2 * which + 1][lane]} << 32
                  : data[which][lane];
    };
    u64 old = 0;
    std::memcpy(&old, pointers.at[lane], shape.bytes);
    const u64 updated = shape.combine(old, operand(0), operand(1));
    std::memcpy(pointers.at[lane], &updated, shape.bytes);
    data[0][lane] = u32(old);
    data[1][lane] = u32(old >> 32);
  });
}

void write_registers(Wave& wave, const Transfer& transfer) {
  const Operand& result = transfer.instruction->dst[0];
  const Shape& shape = transfer.definition().shape;
  if (result.kind != Operand::vector) return;
  Row* registers = &wave.vgpr[result.index];
  if (shape.half >= 0) {
    // With ECC on, gfx9 clears the other half of the register.
    Row placed;
    for (int lane = 0; lane < kLanes; ++lane)
      placed[lane] = (transfer.data[0][lane] & 0xffff) << 16 * shape.half;
    const bool preserves = wave.features().half_registers;
    return blend(*registers, placed, transfer.exec, preserves ? 0xffffu << 16 * shape.half : ~0u);
  }
  for (int row = 0; row < shape.dwords() * shape.pieces; ++row)
    blend(registers[row], transfer.data[row], transfer.exec);
}

void access_lds(Wave& wave, Transfer& transfer) {
  const Definition& definition = transfer.definition();
  const Shape& shape = definition.shape;
  const bool direct =
      definition.access == Access::read && transfer.exec == wave.all_lanes() && shape.half < 0;
  Row* rows = direct ? &wave.vgpr[transfer.instruction->dst[0].index] : transfer.data;
  for (int piece = 0; piece < shape.pieces; ++piece, rows += shape.dwords()) {
    LanePointers pointers;
    point_into_lds(wave, transfer, piece, pointers);
    if (definition.access == Access::read) {
      shape.gather(pointers.at, rows, wave.size);
      continue;
    }
    if (definition.access == Access::atomic)
      combine_lanes(transfer, pointers);
    else
      for_each_lane(transfer.exec,
                    [&](int lane) { store_lane(pointers.at[lane], rows, lane, shape.bytes); });
    pointers.write_back();
  }
  if (!direct) write_registers(wave, transfer);
}

u64 hash_of_store(const Transfer& transfer) {
  u64 hash = 0;
  for (int dword = 0; dword < transfer.definition().shape.dwords(); ++dword)
    for (int lane = 0; lane < kLanes; ++lane)
      hash += scramble(transfer.address[lane] + dword + (u64{transfer.data[dword][lane]} << 24)) *
              (transfer.exec >> lane & 1);
  return hash;
}

void copy_runs(Workgroup& group, const Transfer& transfer) {
  const bool to_lds = transfer.definition().access == Access::copy_to_lds;
  const u64 size = group.lds.size();
  u8* const base = group.lds.data();
  for (const Run& run : transfer.runs) {
    if (to_lds && run.valid == 16 && run.bytes == 16 && u64{run.lds} + 16 <= size) {
      std::memcpy(base + run.lds, run.host, 16);
      continue;
    }
    const u64 inside = run.lds < size ? std::min<u64>(run.bytes, size - run.lds) : 0;
    const u64 moved = std::min<u64>(inside, run.valid);
    u8* const lds = base + (inside ? run.lds : 0);
    if (to_lds) {
      std::fill(std::copy_n(run.host, moved, lds), lds + inside, 0);
    } else if (run.valid) {
      if (group.undo) group.undo->save(run.host, run.valid);
      std::fill(std::copy_n(lds, moved, run.host), run.host + run.valid, 0);
      for (u64 byte = 0; group.monitor && byte < moved; ++byte)
        group.output_hash += scramble(run.address + byte + (u64{lds[byte]} << 48));
    }
  }
}

}  // namespace

void resolve_lanes(Wave& wave, const Transfer& transfer, bool writing, u8** host) {
  Workgroup& group = *wave.group;
  const int bytes = transfer.definition().shape.bytes, lanes = wave.size;
  u64 lowest = ~u64{0}, highest = 0;
  u8 fewest = bytes;
  for (int lane = 0; lane < lanes; ++lane) {
    lowest = std::min(lowest, transfer.address[lane]);
    highest = std::max(highest, transfer.address[lane]);
  }
  for (int lane = 0; lane < lanes; ++lane) fewest = std::min(fewest, transfer.valid[lane]);
  // Mostly all lanes lie in one buffer, and one look-up serves them.
  const bool whole = transfer.exec == wave.all_lanes() && fewest == bytes && highest >> 62 == 0;
  if (whole) group.reach(lowest), group.reach(highest);
  if (u8* first = whole ? group.memory->find(lowest, highest - lowest + bytes, writing) : nullptr) {
    for (int lane = 0; lane < lanes; ++lane) host[lane] = first + (transfer.address[lane] - lowest);
    return;
  }
  for (int lane = 0; lane < lanes; ++lane) {
    const int valid = has_lane(transfer.exec, lane) ? transfer.valid[lane] : 0;
    const u64 address = transfer.address[lane];
    host[lane] =
        !valid ? nullptr
        : is_private(address)
            ? scratch_at(wave, lane, u32(address), valid)
            : group.memory->resolve(whole ? address : group.reach(address), valid, writing);
  }
}

void capture_data(const Wave& wave, Transfer& transfer) {
  const Instruction& instruction = *transfer.instruction;
  int filled = 0;
  for (const Operand& source : {instruction.src[0], instruction.src[1]})
    for (int row = 0; source.kind == Operand::vector && row < source.dwords && filled < 4; ++row)
      transfer.data[filled++] = wave.vgpr[source.index + row];
  if (transfer.definition().shape.half == 1)
    for (u32& lane : transfer.data[0].lane) lane >>= 16;
}

void access_global(Wave& wave, Transfer& transfer) {
  const Definition& definition = transfer.definition();
  const int bytes = definition.shape.bytes;
  LanePointers pointers;
  resolve_lanes(wave, transfer, definition.access != Access::read, pointers.at);
  const GlobalAccess access(wave, transfer, pointers.at);
  stand_in_for_missing(wave, transfer, pointers);
  if (definition.access == Access::read)
    return definition.shape.gather(pointers.at, transfer.data, wave.size);

  if (UndoLog* undo = wave.group->undo)
    for_each_lane(transfer.exec, [&](int lane) {
      const bool redirected = has_lane(pointers.redirected, lane);
      if (transfer.valid[lane] && !is_private(transfer.address[lane]))
        undo->save(redirected ? pointers.real[lane] : pointers.at[lane], transfer.valid[lane]);
    });
  if (definition.access == Access::atomic) return combine_lanes(transfer, pointers);
  for_each_lane(transfer.exec,
                [&](int lane) { store_lane(pointers.at[lane], transfer.data, lane, bytes); });
  pointers.write_back();
  if (wave.group->monitor) wave.group->output_hash += hash_of_store(transfer);
}

void land(Wave& wave, Transfer& transfer) {
  const Operand& result = transfer.instruction->dst[0];
  switch (transfer.space) {
    case Transfer::Space::none:
      return;
    case Transfer::Space::lds:
      access_lds(wave, transfer);
      break;
    case Transfer::Space::global:
    case Transfer::Space::result:
      write_registers(wave, transfer);
      break;
    case Transfer::Space::copy:
      copy_runs(*wave.group, transfer);
      break;
    case Transfer::Space::scalar:
      if (result.kind == Operand::scalar)
        std::copy_n(transfer.data[0].lane, result.dwords, &wave.sgpr[result.index]);
      break;
  }
  if (wave.group->monitor) wave.group->monitor->landed(wave, transfer);
}

}  // namespace emulator
