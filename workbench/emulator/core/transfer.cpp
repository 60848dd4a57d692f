#include "transfer.hpp"

#include "global_access.hpp"
#include "monitor/monitor.hpp"
#include "wave.hpp"

namespace emulator {

void TransferQueues::reset() {
  for (int queue = 0; queue < kQueues; ++queue) {
    issued[queue] = waited[queue] = 0;
    pending_[queue].clear();
  }
}

Transfer& TransferQueues::begin(Wave& wave, const Instruction& instruction, Transfer::Space space) {
  if (!building_ && !spare_.empty()) {
    building_ = std::move(spare_.back());
    spare_.pop_back();
  }
  if (!building_) building_ = std::make_unique<Transfer>();
  Transfer& transfer = *building_;
  transfer.instruction = &instruction;
  transfer.space = space;
  transfer.queue = instruction.definition->queue;
  // Transposing loads act for all lanes.
  transfer.exec =
      instruction.definition->shape.source_byte && wave.exec() ? wave.all_lanes() : wave.exec();
  transfer.runs.clear();
  transfer.tags.clear();
  return transfer;
}

void TransferQueues::issue(Wave& wave) {
  Workgroup& group = *wave.group;
  Transfer& transfer = *building_;
  const int queue = int(transfer.queue);
  // A full counter stalls issue until the oldest operation is complete.
  if (const int capacity = group.program->capacity[queue]) wait(wave, transfer.queue, capacity - 1);
  transfer.serial = ++issued[queue];
  if (transfer.space == Transfer::Space::copy) GlobalAccess(wave, transfer, nullptr);
  if (group.monitor) group.monitor->issued(wave, transfer);
  if (group.landing == Landing::early) {
    if (transfer.space != Transfer::Space::copy) return land(wave, transfer);
    wave.state = Wave::State::copying;
  }
  pending_[queue].push_back(std::move(building_));
  // Scalar loads have no limit that a kernel may rely on, but they cannot pile up for ever.
  if (pending_[queue].size() > 64) land_oldest(wave, Queue(queue));
}

void TransferQueues::wait(Wave& wave, Queue queue, u32 outstanding) {
  const int index = int(queue);
  if (issued[index] - waited[index] <= outstanding) return;
  waited[index] = issued[index] - outstanding;
  while (pending_[index].size() > outstanding) land_oldest(wave, queue);
}

void TransferQueues::land_oldest(Wave& wave, Queue queue) {
  auto& pending = pending_[int(queue)];
  if (pending.empty()) return;
  land(wave, *pending.front());
  spare_.push_back(std::move(pending.front()));
  pending.pop_front();
}

}  // namespace emulator
