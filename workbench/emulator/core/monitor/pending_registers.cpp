#include "monitor/pending_registers.hpp"

namespace emulator {
namespace {

u32 bits_used(const Operand& operand, bool written) {
  const bool partial = operand.bits && (!written || operand.rest == Operand::preserved);
  return partial ? u32(low_bits(operand.bits)) << operand.shift : ~0u;
}

}  // namespace

void PendingRegisters::start(const Workgroup& group) {
  waves_.resize(group.waves.size());
  for (Registers& registers : waves_) {
    registers.serial.fill(0);
    registers.queue.fill(Queue::none);
    registers.newest.fill(0);
  }
}

void PendingRegisters::issued(const Wave& wave, const Transfer& transfer) {
  const Operand& result = transfer.instruction->dst[0];
  const LaneMask lanes = result.kind == Operand::scalar ? ~LaneMask{0} : transfer.exec;
  if (!result.is_register() || !lanes) return;
  const int half = transfer.definition().shape.half;
  const Load load{transfer.instruction->index, half < 0 ? ~0u : 0xffffu << 16 * half, lanes,
                  wave.steps};
  Registers& registers = waves_[wave.id];
  for (int index = result.unified_index(), end = index + result.dwords; index < end; ++index) {
    registers.serial[index] = transfer.serial;
    registers.queue[index] = transfer.queue;
    registers.load[index] = load;
  }
  registers.newest[int(transfer.queue)] = transfer.serial;
}

inline void PendingRegisters::check_operand(const Wave& wave, const Instruction& instruction,
                                            const Operand& operand, bool written) {
  if (!operand.is_register()) return;
  const Registers& registers = waves_[wave.id];
#pragma GCC unroll 1
  for (int index = operand.unified_index(), end = index + operand.dwords; index < end; ++index) {
    const Queue queue = registers.queue[index];
    if (registers.serial[index] <= wave.transfers.waited[int(queue)]) [[likely]]
      continue;
    const Definition& definition = *instruction.definition;
    const Load& load = registers.load[index];
    const bool lands_after = written && queue != Queue::scalar && definition.queue == queue;
    const bool crosses_lanes =
        definition.route || definition.flow == Flow::matrix || !instruction.lane_map.empty();
    const bool by_lane = operand.kind == Operand::vector && !crosses_lanes;
    if (lands_after || (by_lane && !(load.lanes & wave.exec())) ||
        !(load.bits & bits_used(operand, written)))
      continue;
    const u32 issued_since = wave.transfers.issued[int(queue)] - registers.serial[index];
    log_.add({.hazard = Hazard::register_pending,
              .first = {load.instruction, wave.id, i64(load.step)},
              .second = {instruction.index, wave.id, i64(wave.steps)},
              .queue = queue,
              .outstanding = queue == Queue::scalar ? 0 : int(issued_since),
              .register_index = index});
  }
}

void PendingRegisters::check(const Wave& wave, const Instruction& instruction) {
  bool any_pending = false;
  for (Queue queue : {Queue::ds, Queue::scalar, Queue::load})
    any_pending |= waves_[wave.id].newest[int(queue)] > wave.transfers.waited[int(queue)];
  if (!any_pending) return;
  for (const Instruction* part = &instruction; part; part = part->partner) {
    for (int index = 0; index < part->source_count; ++index)
      check_operand(wave, *part, part->src[index], false);
    for (const Operand& result : part->dst) check_operand(wave, *part, result, true);
  }
}

}  // namespace emulator
