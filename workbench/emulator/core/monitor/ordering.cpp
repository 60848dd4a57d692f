#include "monitor/ordering.hpp"

#include <algorithm>
#include <utility>

namespace emulator {
namespace {

// The log2 of the largest cell, up to 16 bytes, that the access covers only whole.
int coarsest_shift(const Transfer& transfer) {
  u32 bits = 16;
  for (const Run& run : transfer.runs) bits |= run.lds | run.bytes;
  if (transfer.space != Transfer::Space::lds) return std::countr_zero(bits);
  Row active;
  expand_mask(active, transfer.exec);
  for (int piece = 0; piece < transfer.definition().shape.pieces; ++piece)
    for (int lane = 0; lane < kLanes; ++lane)
      bits |= transfer.lds_address[piece][lane] & -active[lane];
  return std::countr_zero(bits | transfer.definition().shape.bytes);
}

// Lays what a write puts in LDS into `image`, which is as large as LDS.
void paint(const Transfer& transfer, std::vector<u8>& image) {
  auto put = [lds = image.data(), size = image.size()](u64 address, u64 bytes, const void* data,
                                                       u64 valid) {
    if (valid == 16 && bytes == 16 && address + 16 <= size) {
      std::memcpy(lds + address, data, 16);
      return;
    }
    for (u64 byte = 0; byte < bytes && address + byte < size; ++byte)
      lds[address + byte] = byte < valid ? static_cast<const u8*>(data)[byte] : 0;
  };
  for (const Run& run : transfer.runs) put(run.lds, run.bytes, run.host, run.valid);
  if (transfer.space != Transfer::Space::lds) return;
  const int dwords = transfer.definition().shape.dwords();
  transfer.for_each_lds_span([&](int lane, int piece, u32 address, u32 bytes) {
    u32 data[4];
    for (int dword = 0; dword < dwords; ++dword)
      data[dword] = transfer.data[piece * dwords + dword][lane];
    put(address, bytes, data, bytes);
  });
}

}  // namespace

void LdsOrdering::start(const Workgroup& group, u32 declared_bytes) {
  group_ = &group;
  declared_bytes_ = declared_bytes;
  writes_.assign(group.lds.size() >> cell_shift_, {});
  reads_.resize(2 * group.waves.size());
  for (auto& reads : reads_) reads.clear();
  promised_.resize(group.lds.size());
  incoming_.resize(group.lds.size());
  arriving_ = opened_ = {};
  known_.assign(group.waves.size(), {});
  steps_.resize(group.waves.size() * kStreamsPerWave);
}

void LdsOrdering::split_cells(int shift) {
  auto split = [finer = cell_shift_ - shift](std::vector<Mark>& marks) {
    marks.resize(marks.size() << finer);
    for (u64 cell = marks.size(); cell--;) marks[cell] = marks[cell >> finer];
  };
  split(writes_);
  std::ranges::for_each(reads_, split);
  cell_shift_ = shift;
}

std::vector<LdsOrdering::Mark>& LdsOrdering::reads_of(const Wave& wave, Queue queue) {
  std::vector<Mark>& reads = reads_[2 * wave.id + (queue != Queue::ds)];
  reads.resize(writes_.size());
  return reads;
}

bool LdsOrdering::is_atomic(Mark mark) const {
  return mark.serial &&
         group_->program->instructions[mark.instruction].definition->access == Access::atomic;
}

void LdsOrdering::issued(const Wave& wave, const Transfer& transfer) {
  if (transfer.space != Transfer::Space::lds && transfer.space != Transfer::Space::copy) return;
  if (const int shift = coarsest_shift(transfer); shift < cell_shift_) split_cells(shift);
  const int first_stream = wave.id * kStreamsPerWave;
  const Mark mark{transfer.serial, u32(first_stream + int(transfer.queue)),
                  transfer.instruction->index};
  steps_[mark.stream][mark.serial % kStepsKept] = wave.steps;

  Counts& settled = known_[wave.id].waited;
  std::copy_n(wave.transfers.waited, kQueues, &settled[first_stream]);
  settled[mark.stream] = mark.serial;

  last_finding_ = nullptr;
  check_bounds(wave, transfer);
  const Access access = transfer.definition().access;
  if (access == Access::read || access == Access::copy_from_lds)
    check_read(wave, transfer, mark);
  else
    check_write(wave, transfer, mark);
}

void LdsOrdering::check_bounds(const Wave& wave, const Transfer& transfer) {
  if (transfer.space == Transfer::Space::lds) {
    const Shape& shape = transfer.definition().shape;
    u32 highest = 0;
    for (int piece = 0; piece < shape.pieces; ++piece)
      for (int lane = 0; lane < wave.size; ++lane)
        highest = std::max(highest, transfer.lds_address[piece][lane]);
    if (u64{highest} + shape.bytes <= declared_bytes_) return;
  }
  const Party party{transfer.instruction->index, wave.id, i64(wave.steps)};
  transfer.for_each_lds_extent([&](u64 address, u64 bytes) {
    const u64 start = std::max<u64>(address, declared_bytes_);
    if (start < address + bytes)
      log_.add({Hazard::out_of_bounds, party, party}).cover(start, address + bytes - start);
  });
}

void LdsOrdering::check_read(const Wave& wave, const Transfer& transfer, Mark mark) {
  const u32* settled = known_[wave.id].waited.data();
  const Mark* writes = writes_.data();
  Mark* reads = reads_of(wave, transfer.queue).data();
  const u64 cells = writes_.size();
  const int shift = cell_shift_;
  const bool any_atomics = group_->program->has_atomics;
  transfer.for_each_lds_span([&](int, int, u64 address, u64 bytes) {
    const u64 end = std::min(cells, (address + bytes) >> shift);
#pragma GCC unroll 1
    for (u64 cell = address >> shift; cell < end; ++cell) {
      const Mark write = writes[cell];
      if (write.serial > settled[write.stream]) [[unlikely]]
        report(wave, write, mark, cell);
      // Several waves' atomics can be unsettled at once. They are also kept as reads.
      if (any_atomics && is_atomic(write)) [[unlikely]]
        for (const auto& others : reads_)
          if (!others.empty() && is_atomic(others[cell]) &&
              others[cell].serial > settled[others[cell].stream])
            report(wave, others[cell], mark, cell);
      reads[cell] = mark;
    }
  });
}

void LdsOrdering::check_write(const Wave& wave, const Transfer& transfer, Mark mark) {
  const u32* settled = known_[wave.id].waited.data();
  const bool atomic = is_atomic(mark);
  const int shift = cell_shift_;
  auto conflicts = [&](Mark earlier) {
    return earlier.serial > settled[earlier.stream] && !(atomic && is_atomic(earlier));
  };
  // Compilers let several waves store one value with one instruction, which is harmless.
  bool painted = false;
  auto repeats = [&](u64 cell) {
    if (writes_[cell].instruction != mark.instruction) return false;
    if (!std::exchange(painted, true)) paint(transfer, incoming_);
    return !std::memcmp(&incoming_[cell << shift], &promised_[cell << shift], 1 << shift);
  };
  Mark* own_reads = atomic ? reads_of(wave, transfer.queue).data() : nullptr;
  transfer.for_each_lds_extent([&](u64 address, u64 bytes) {
    const u64 first = address >> shift, end = std::min(writes_.size(), (address + bytes) >> shift);
#pragma GCC unroll 1
    for (u64 cell = first; cell < end; ++cell) {
      if (conflicts(writes_[cell]) && !repeats(cell)) [[unlikely]]
        report(wave, writes_[cell], mark, cell);
      writes_[cell] = mark;
    }
    for (const auto& reads : reads_) {
      const u64 last = std::min(end, reads.size());
#pragma GCC unroll 1
      for (u64 cell = first; cell < last; ++cell)
        if (conflicts(reads[cell])) [[unlikely]]
          report(wave, reads[cell], mark, cell);
    }
    if (atomic && first < end) std::fill(own_reads + first, own_reads + end, mark);
  });
  paint(transfer, promised_);
}

void LdsOrdering::report(const Wave& wave, Mark earlier, Mark later, u64 cell) {
  if (!last_finding_ || std::bit_cast<u64>(earlier) != std::bit_cast<u64>(last_earlier_)) {
    const int other = earlier.stream / kStreamsPerWave, queue = earlier.stream % kStreamsPerWave;
    const u32 issued_since = group_->waves[other]->transfers.issued[queue] - earlier.serial;
    const i64 step =
        issued_since < kStepsKept ? i64(steps_[earlier.stream][earlier.serial % kStepsKept]) : -1;
    Occurrence occurrence{Hazard::no_barrier,
                          {earlier.instruction, other, step},
                          {later.instruction, wave.id, i64(wave.steps)},
                          Queue(queue)};
    const Arrivals& known = known_[wave.id];
    if (other == wave.id) {
      occurrence.hazard = Hazard::in_flight_in_wave;
      occurrence.outstanding = issued_since;
    } else if (earlier.serial <= known.issued[earlier.stream]) {
      occurrence.hazard = Hazard::in_flight_at_barrier;
      occurrence.outstanding = known.issued[earlier.stream] - earlier.serial;
      occurrence.barrier = known.instruction[other];
    }
    last_finding_ = &log_.add(occurrence);
    last_earlier_ = earlier;
  }
  last_finding_->cover(cell << cell_shift_, 1 << cell_shift_);
}

void LdsOrdering::arrived(const Wave& wave) {
  std::copy_n(wave.transfers.waited, kQueues, &arriving_.waited[wave.id * kStreamsPerWave]);
  std::copy_n(wave.transfers.issued, kQueues, &arriving_.issued[wave.id * kStreamsPerWave]);
  arriving_.instruction[wave.id] = wave.current;
}

void LdsOrdering::barrier_opened() {
  opened_ = arriving_;
  auto party = [&](const Wave& wave) {
    return Party{opened_.instruction[wave.id], wave.id, i64(wave.steps)};
  };
  auto present = [&](const Wave& wave) { return wave.signals >= group_->barriers_opened; };
  for (const auto& gone : group_->waves)
    for (const auto& wave : group_->waves)
      if (!present(*gone) && present(*wave))
        log_.add({Hazard::barrier_mismatch, party(*gone), party(*wave)});
}

void LdsOrdering::barrier_passed(const Wave& wave) { known_[wave.id] = opened_; }

bool LdsOrdering::in_flight(u32 address) const {
  const Mark write = writes_[address >> cell_shift_];
  const Wave& writer = *group_->waves[write.stream / kStreamsPerWave];
  return write.serial > writer.transfers.waited[write.stream % kStreamsPerWave];
}

}  // namespace emulator
