#include "monitor/unwritten_registers.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "monitor/twins.hpp"

namespace emulator {
namespace {

constexpr int kLastAllocatedScalar = 101;  // gfx9's flat scratch and XNACK follow

Instruction with_index_applied(const Wave& wave, const Instruction& instruction) {
  Instruction moved = instruction;
  Operand* operands[] = {&moved.src[0], &moved.src[1], &moved.src[2], &moved.dst[0]};
  const u32 offset = wave.sgpr[kM0] & (wave.features().banked_registers ? 0x3ff : 0xff);
  for (int position = 0; position < 4; ++position)
    if (Operand& operand = *operands[position]; instruction.indexed >> position & 1)
      if (operand.kind == Operand::vector || instruction.definition->pipe == Pipe::salu)
        operand.index = std::min<u32>(operand.index + offset, kRegisters - 1);
  moved.execute = moved.definition->execute;
  return moved;
}

}  // namespace

// Visits (lane, piece, byte, twin, difference, reader) for the data of a store or an atomic.
template <class Visit>
void Twins::for_each_stored_difference(const Wave& wave, const Transfer& transfer, Visit visit) {
  const Instruction& instruction = *transfer.instruction;
  const Shape& shape = transfer.definition().shape;
  const int skipped = shape.half == 1 ? 2 : 0;
  for (int piece = 0; piece < shape.pieces; ++piece) {
    const Operand& data = instruction.src[piece];
    for (int byte = 0; data.is_register() && byte < shape.bytes; ++byte) {
      const int index = data.unified_index() + byte / 4;
      for_each_lane(lanes[index] & (index < kRegisters ? transfer.exec : 1), [&](int lane) {
        for (int twin = 0; twin < kTwins; ++twin)
          if (const u8 change = difference(index)[twin][lane] >> 8 * (skipped + byte % 4))
            visit(lane, piece, byte, twin, change, reader(wave, instruction, index));
      });
    }
  }
}

// A load only moves and extends bits, so it takes differences to differences.
template <class Place>
void Twins::load(const Wave& wave, const Transfer& transfer, const MemoryDifference& memory,
                 Place place) {
  const Operand& result = transfer.instruction->dst[0];
  const Shape& shape = transfer.definition().shape;
  if (!result.is_register()) return;
  const bool keeps_half = shape.half >= 0 && wave.features().half_registers;
  if (!memory.high && !keeps_half)
    return for_each_register(result, [&](int index) { clear(index, transfer.exec); });

  for (int piece = 0; piece < shape.pieces; ++piece) {
    Reader from;
    Row rows[kTwins][4] = {};
    for (int twin = 0; twin < kTwins && shape.gather; ++twin) {
      alignas(16) u8 nothing[16] = {};
      u8* at[kLanes];
      std::fill_n(at, kLanes, &nothing[0]);
      bool any = false;
      for_each_lane(transfer.exec, [&](int lane) {
        const u64 address = place(lane, piece);
        if (!memory.overlaps(address, shape.bytes)) return;
        any = true;
        at[lane] = const_cast<u8*>(&memory.bytes[twin][address]);
        for (int byte = 0; byte < shape.bytes && !from; ++byte)
          if (at[lane][byte]) from = memory.readers[(address + byte) / 4];
      });
      if (!any) break;
      shape.gather(at, rows[twin], wave.size);
    }
    for (int dword = 0; dword < shape.dwords(); ++dword) {
      const int index = result.unified_index() + piece * shape.dwords() + dword;
      if (!from && !(keeps_half && lanes[index])) {
        clear(index, transfer.exec);
        continue;
      }
      Difference value;
      for (int twin = 0; twin < kTwins; ++twin) {
        value[twin] = rows[twin][dword];
        if (shape.half < 0) continue;
        for (u32& lane : value[twin].lane) lane = (lane & 0xffff) << 16 * shape.half;
        if (keeps_half && lanes[index])
          blend(value[twin], difference(index)[twin], lanes[index], 0xffff0000u >> 16 * shape.half);
      }
      set(index, value, transfer.exec, from);
    }
  }
}

UnwrittenRegisters::UnwrittenRegisters(FindingLog& log)
    : log_(log), lds_(std::make_unique<MemoryDifference>()) {}

UnwrittenRegisters::~UnwrittenRegisters() = default;

void UnwrittenRegisters::start(const Workgroup& group, int given_scalars) {
  *lds_ = {};
  settled_.resize(group.waves.size());
  while (waves_.size() < group.waves.size()) waves_.emplace_back(new Twins{log_});
  for (const auto& wave : group.waves) {
    Settled& settled = settled_[wave->id];
    settled.since.resize(group.program->instructions.size());
    ++settled.epoch;
    Twins& twins = *waves_[wave->id];
    twins.epoch = &settled.epoch;
    twins.scratch = {};
    twins.lanes.fill(0);
    auto leave_unwritten = [&](int first, int end, LaneMask lanes) {
      for (int index = first; index < end; ++index)
        twins.lanes[index] = lanes, twins.untouched[index] = true, twins.readers[index] = {};
    };
    leave_unwritten(1, group.program->vector_registers, wave->all_lanes());
    leave_unwritten(kRegisters + given_scalars, kRegisters + kLastAllocatedScalar + 1, 1);
    leave_unwritten(kRegisters + kVcc, kRegisters + kTtmp, 1);
  }
}

void UnwrittenRegisters::follow(const Wave& wave, const Instruction& given) {
  std::optional<Instruction> moved;
  const Instruction& instruction =
      given.indexed ? moved.emplace(with_index_applied(wave, given)) : given;
  Twins& twins = *waves_[wave.id];
  LaneMask any = 0;
  for_each_source(instruction, [&](int index) { any |= twins.lanes[index]; });
  for_each_result(instruction, [&](int index) { any |= twins.lanes[index]; });
  if (!any) {
    if (!moved) settled_[wave.id].since[instruction.index] = settled_[wave.id].epoch;
    return;
  }

  const Definition& definition = *instruction.definition;
  if (definition.flow == Flow::memory && !definition.route)
    return twins.check_address(wave, instruction);
  const Operand& result = instruction.dst[0];
  const bool sets_mode = result.kind == Operand::scalar && result.index == kMode;
  const bool has_result = result.is_register() || instruction.dst[1].is_register();
  const bool is_arithmetic = definition.pipe == Pipe::salu && has_result && !sets_mode;
  if (definition.flow != Flow::none || is_arithmetic) return twins.compute(wave, instruction);
  if (definition.pipe == Pipe::branch) twins.check_branch(wave, instruction);
  for_each_result(instruction, [&](int index) { twins.clear(index, wave.all_lanes()); });
}

// Data is followed from its issue, which is as good as from its landing wherever there is no race.
void UnwrittenRegisters::issued(const Wave& wave, const Transfer& transfer) {
  using Space = Transfer::Space;
  if (transfer.space == Space::none || transfer.space == Space::result) return;
  Twins& twins = *waves_[wave.id];
  const Instruction& instruction = *transfer.instruction;
  const Access access = transfer.definition().access;
  const bool writes = access == Access::write || access == Access::atomic;
  MemoryDifference& lds = *lds_;

  if (transfer.space == Space::copy) {
    for (const Run& run : lds.high ? std::span(transfer.runs) : std::span<const Run>()) {
      if (access == Access::copy_to_lds) lds.clear(run.lds, run.bytes);
      const u64 end = access == Access::copy_to_lds ? 0 : u64{run.lds} + run.valid;
      for (u64 address = run.lds; address < std::min(end, lds.high); ++address)
        if (std::ranges::any_of(lds.bytes, [&](const auto& twin) { return twin[address]; }))
          twins.report(wave, instruction, lds.readers[address / 4], Hazard::register_stored);
    }
    return;
  }

  const bool in_lds = transfer.space == Space::lds;
  const u64 scratch_bytes = wave.group->scratch_bytes;
  constexpr u64 kNowhere = u64{1} << 62;
  auto place = [&](int lane, int piece) -> u64 {
    if (in_lds) return transfer.lds_address[piece][lane];
    const u64 address = transfer.address[lane];
    const bool in_scratch = transfer.space == Space::global && is_private(address);
    return in_scratch ? lane * scratch_bytes + u32(address) : kNowhere;
  };
  MemoryDifference& memory = in_lds ? lds : twins.scratch;
  const Shape& shape = transfer.definition().shape;
  if (access == Access::write && memory.high)
    for (int piece = 0; piece < shape.pieces; ++piece)
      for_each_lane(transfer.exec,
                    [&](int lane) { memory.clear(place(lane, piece), shape.bytes); });
  if (writes)
    twins.for_each_stored_difference(
        wave, transfer, [&](int lane, int piece, int byte, int twin, u8 change, Reader from) {
          const u64 address = place(lane, piece) + byte;
          if (in_lds ? address >= wave.group->lds.size() : byte >= transfer.valid[lane]) return;
          if (address < kNowhere) return memory.set(address, twin, change, from);
          twins.report(wave, instruction, from, Hazard::register_stored);
        });
  if (transfer.space == Space::scalar)
    for_each_register(instruction.dst[0], [&](int index) { twins.clear(index, 1); });
  else
    twins.load(wave, transfer, memory, place);
}

}  // namespace emulator
