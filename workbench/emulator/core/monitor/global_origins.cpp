// The part of Origins that reads and sets the written marks of global memory.
#include "monitor/origins.hpp"

namespace emulator {
namespace {

constexpr int kPageBits = 12;
constexpr u32 kMostPages = 1 << (31 - kPageBits);

// An exchange leaves nothing of the old value, so it may be the first write.
bool overwrites(const Shape& shape) {
  for (u64 old : {u64{0}, u64{6}, ~u64{0}})
    if (u32(shape.combine(old, 1, 0)) != 1) return false;
  return true;
}

}  // namespace

// Poison that is no NaN is of no interest to a search for NaNs.
u64 Origins::unwritten_bytes(WrittenMarks& marks, u64 address, int bytes, const u8* before) {
  const u64 mask = marks.unwritten(address, bytes, before);
  if (!mask || (follows_nans_ && !marks.marked(address)->marks.is_nan)) return 0;
  start_following();
  return mask;
}

Tag Origins::global_tag(const Wave& wave, const Transfer& transfer, u64 address) {
  const u64 page = address >> kPageBits;
  u32 index = pages_.size() - 1;
  if (pages_.empty() || (pages_.back() != page && pages_.size() < kMostPages)) {
    const auto [place, is_new] = page_indices_.emplace(page, pages_.size());
    if (is_new) pages_.push_back(page);
    index = place->second;
  }
  const u32 field = index << kPageBits | (address & low_bits(kPageBits));
  return unwritten_tag(transfer.instruction->index, wave.id, field) | kFromGlobal;
}

u64 Origins::address_in(Tag tag) const {
  const u32 field = tag >> 32 & 0x7fffffff;
  return pages_[field >> kPageBits] << kPageBits | (field & low_bits(kPageBits));
}

void Origins::notice_unwritten_lanes(const Wave& wave, const Transfer& transfer) {
  unwritten_lanes_.fill(0);
  const Access access = transfer.definition().access;
  const bool is_scalar = transfer.space == Transfer::Space::scalar;
  const bool is_atomic = access == Access::atomic && !is_scalar;
  if (!uses_marks(wave) || (access != Access::read && !is_atomic)) return;
  WrittenMarks marks(*wave.group);
  for_each_lane(is_scalar ? 1 : transfer.exec, [&](int lane) {
    if (!transfer.valid[lane]) return;
    const u32 old[] = {transfer.data[0][lane], transfer.data[1][lane]};
    unwritten_lanes_[lane] =
        unwritten_bytes(marks, transfer.address[lane], transfer.valid[lane],
                        is_atomic ? reinterpret_cast<const u8*>(old) : nullptr);
  });
}

void Origins::tag_unwritten_runs(const Wave& wave, const Transfer& transfer) {
  WrittenMarks marks(*wave.group);
  for (const Run& run : transfer.runs)
    for (u64 done = 0; done < run.valid; done += kMarkedAtOnce) {
      const u64 from = run.address + done, to = run.lds + done;
      const int bytes = std::min<u64>(run.valid - done, kMarkedAtOnce);
      for_each_lane(unwritten_bytes(marks, from, bytes), [&](int byte) {
        if (to + byte < lds_size_) lds[to + byte] = global_tag(wave, transfer, from + byte);
      });
    }
}

// Any memory may be an output, except a plan's workspace, from which a later launch must take it.
void Origins::store(const Wave& wave, const Transfer& transfer, WrittenMarks& marks, u64 address,
                    std::span<const Tag> tags) {
  const Region* const region = uses_marks(wave) && !tags.empty() ? marks.marked(address) : nullptr;
  const bool is_output = !region || !region->marks.is_workspace || follows_nans_ ||
                         transfer.definition().access == Access::atomic;
  u64 derived = 0;
  for (u64 byte = 0; byte < tags.size(); ++byte) {
    derived |= u64{is_from_global(tags[byte])} << byte;
    if (is_unwritten(tags[byte]) && (is_output || !is_from_global(tags[byte])))
      report(wave, transfer, tags[byte]);
  }
  if (region) marks.stored(address, tags.size(), derived);
}

// Takes the tags of the operand, and leaves those of the old value.
void Origins::combine_globally(const Wave& wave, Transfer& transfer) {
  const Instruction& instruction = *transfer.instruction;
  const Shape& shape = transfer.definition().shape;
  const bool keeps_old = !overwrites(shape);
  WrittenMarks marks(*wave.group);
  for_each_lane(transfer.exec, [&](int lane) {
    const u64 address = transfer.address[lane];
    const std::span tags(&transfer.tags[lane * shape.bytes], transfer.valid[lane]);
    Tag old[8] = {}, any = kComputed;
    for (u64 byte = 0; byte < tags.size(); ++byte) {
      old[byte] = loaded_tag(wave, transfer, lane, byte);
      any |= tags[byte] = mixed(keeps_old ? old[byte] : kComputed, tags[byte]);
    }
    if (!tags.empty() && !is_private(address)) {
      store(wave, transfer, marks, address, tags);
      if (follows_nans_ && instruction.result) {
        u64 sum = 0;
        std::memcpy(&sum, wave.group->memory->find(address, tags.size(), false), tags.size());
        const bool is_pair = instruction.result < Instruction::f32;
        const bool nan = is_nan(instruction.result, is_pair ? u16(sum) : sum) ||
                         (is_pair && is_nan(instruction.result, u16(sum >> 16)));
        const Party atomic{instruction.index, wave.id};
        if (nan && nan_sums_.insert(address).second && !any)
          log_.add({Hazard::uninitialized, atomic, atomic}).cover(address, 1);
      }
    }
    std::copy_n(old, shape.bytes, &transfer.tags[lane * shape.bytes]);
  });
}

}  // namespace emulator
