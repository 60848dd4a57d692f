#include "monitor/origins.hpp"

#include <algorithm>
#include <utility>

#include "floats.hpp"

namespace emulator {
namespace {

constexpr int kWidestAccess = 16;

// A transfer's tags are `lane_bytes` for each lane.
int lane_bytes(const Transfer& transfer) {
  return transfer.definition().shape.bytes * transfer.definition().shape.pieces;
}

u64 scratch_index(const Wave& wave, int lane, u64 address) {
  return u64(lane) * wave.group->scratch_bytes + u32(address);
}

}  // namespace

bool is_nan(Instruction::Result type, u64 bits) {
  if (type == Instruction::f64) return std::isnan(std::bit_cast<double>(bits));
  return std::isnan(type == Instruction::f32   ? float_of(bits)
                    : type == Instruction::f16 ? Half::decode(bits)
                                               : Bfloat::decode(bits));
}

void Origins::start(const Workgroup& group) {
  if (active()) std::ranges::for_each(registers, &RegisterTags::reset);
  any_unwritten_ = false;
  lds_size_ = group.lds.size();
  registers.resize(group.waves.size());
  for (RegisterTags& file : registers) file.follows_comparisons = !follows_all_ && !follows_nans_;
  pages_.clear();
  page_indices_.clear();
  scratch_.assign(group.waves.size(), {});
  previous_.assign(group.waves.size(), nullptr);
  unwritten_.assign(lds_size_, 1);
  unwritten_.resize(lds_size_ + kWidestAccess);
  lds.assign(follows_all_ ? lds_size_ : 0, kComputed);
  lds_writer.assign(lds.size(), -1);
}

void Origins::start_following() {
  any_unwritten_ = true;
  lds.resize(lds_size_);
}

void Origins::follow_nans(const Wave& wave) {
  const Instruction* running = &wave.group->program->instructions[wave.current];
  for (const Instruction* last = std::exchange(previous_[wave.id], running); last;
       last = last->partner) {
    const Operand& result = last->dst[0];
    if (last->result == Instruction::other || result.kind != Operand::vector ||
        last->definition->flow == Flow::memory)
      continue;
    const int width = last->result == Instruction::f64   ? 8
                      : last->result == Instruction::f32 ? 4
                                                         : 2;
    const int first = result.shift / 8;
    const int end = width == 2 && !result.packed ? first + 2 : 4 * result.dwords;
    for_each_lane(
        last->definition->flow == Flow::matrix ? wave.all_lanes() : wave.exec(), [&](int lane) {
          const u64 moment = std::min<u64>((wave.steps - 1) * kLanes + lane, 0x7fffffff);
          const Tag made = unwritten_tag(last->index, wave.id, moment);
          for (int start = first; start < end; start += width) {
            const Row* rows = &wave.vgpr[result.index + start / 4];
            const bool nan =
                is_nan(last->result, (rows[0][lane] | u64{rows[1][lane]} << 32) >> start % 4 * 8);
            if (nan) start_following();
            if (!any_unwritten_) continue;
            const Tag tag =
                nan ? mixed(registers[wave.id].get(result, lane, start), made) : kComputed;
            for (int byte = start; byte < start + width; ++byte)
              registers[wave.id].set(result, lane, byte, tag);
          }
        });
  }
}

Tag Origins::loaded_tag(const Wave& wave, const Transfer& transfer, int lane, int byte) {
  if (!has_lane(transfer.exec, lane)) return kComputed;
  if (byte >= transfer.valid[lane]) return follows_all_ ? kZeroFill : kComputed;
  const u64 address = transfer.address[lane] + byte;
  if (unwritten_lanes_[lane] >> byte & 1) return global_tag(wave, transfer, address);
  if (!is_private(address)) return follows_all_ ? address : kComputed;
  const std::vector<Tag>& scratch = scratch_[wave.id];
  return scratch.empty() ? kComputed : scratch[scratch_index(wave, lane, address)];
}

Tag Origins::lds_tag(const Wave& wave, const Transfer& transfer, u64 address) const {
  if (address >= lds_size_) return follows_all_ ? kZeroFill : kComputed;
  if (unwritten_[address]) return unwritten_tag(transfer.instruction->index, wave.id, address);
  return lds.empty() ? kComputed : lds[address];
}

void Origins::report(const Wave& wave, const Transfer& store, Tag tag) {
  Party reader{u32(tag & 0xffffff), int(tag >> 24 & 0x7f)};
  const Party storer{store.instruction->index, wave.id, i64(wave.steps)};
  if (is_from_global(tag))
    return log_.add({Hazard::memory_unwritten, reader, storer}).cover(address_in(tag), 1);
  const Instruction& first = wave.group->program->instructions[reader.instruction];
  const bool made_nan = first.result && first.definition->flow != Flow::memory;
  if (made_nan) reader.step = tag >> 32 & 0x7fffffff;
  log_.add({Hazard::uninitialized, reader, storer}).cover(tag >> 32 & 0x7fffffff, 1);
}

void Origins::store_globally(const Wave& wave, const Transfer& transfer) {
  const int width = lane_bytes(transfer);
  WrittenMarks marks(*wave.group);
  for_each_lane(transfer.exec, [&](int lane) {
    const u64 address = transfer.address[lane];
    const std::span tags(&transfer.tags[lane * width], transfer.valid[lane]);
    if (!is_private(address)) return store(wave, transfer, marks, address, tags);
    scratch_[wave.id].resize(wave.scratch.size());
    std::ranges::copy(tags, scratch_[wave.id].begin() + scratch_index(wave, lane, address));
  });
}

void Origins::issued(const Wave& wave, Transfer& transfer) {
  const bool global = transfer.space == Transfer::Space::global;
  const bool scalar = transfer.space == Transfer::Space::scalar;
  const Instruction& instruction = *transfer.instruction;
  const Definition& definition = transfer.definition();
  const bool atomic = global && definition.access == Access::atomic;
  if (global || scalar) notice_unwritten_lanes(wave, transfer);
  if (atomic && follows_nans_) start_following();
  if (!active()) {
    if (!global || definition.access == Access::read || !uses_marks(wave)) return;
    WrittenMarks marks(*wave.group);
    return for_each_lane(transfer.exec, [&](int lane) {
      marks.stored(transfer.address[lane], transfer.valid[lane]);
    });
  }
  for (int byte = 0; scalar && unwritten_lanes_[0] && byte < transfer.valid[0]; ++byte)
    transfer.tags.push_back(unwritten_lanes_[0] >> byte & 1
                                ? global_tag(wave, transfer, transfer.address[0] + byte)
                                : kComputed);
  if (transfer.space == Transfer::Space::result)
    transfer.tags = registers[wave.id].routed(wave, instruction, 0);
  const bool reads = definition.access == Access::read;
  if (!global && (transfer.space != Transfer::Space::lds || reads)) return;

  const int width = lane_bytes(transfer), bytes = definition.shape.bytes;
  const int skipped = definition.shape.half == 1 ? 2 : 0;
  transfer.tags.resize(kLanes * width);
  for (int lane = 0; lane < wave.size; ++lane)
    for (int byte = 0; byte < width; ++byte)
      transfer.tags[lane * width + byte] =
          reads
              ? loaded_tag(wave, transfer, lane, byte)
              : registers[wave.id].get(instruction.src[byte / bytes], lane, skipped + byte % bytes);
  if (atomic) {
    combine_globally(wave, transfer);
  } else if (global && !reads) {
    store_globally(wave, transfer);
    transfer.tags.clear();
  }
}

void Origins::fill_registers(const Wave& wave, const Transfer& transfer,
                             const std::vector<Tag>& tags) {
  const Operand& result = transfer.instruction->dst[0];
  const Shape& shape = transfer.definition().shape;
  RegisterTags& file = registers[wave.id];
  if (shape.half < 0) file.clear(result, transfer.exec, wave);
  const int width = lane_bytes(transfer), skipped = shape.half == 1 ? 2 : 0;
  if (result.kind == Operand::scalar)
    for (u64 byte = 0; byte < tags.size(); ++byte) file.set(result, 0, byte, tags[byte]);
  else if (!tags.empty())
    for_each_lane(transfer.exec, [&](int lane) {
      for (int byte = 0; byte < width; ++byte)
        file.set(result, lane, skipped + byte,
                 tags[shape.source_byte ? shape.source_byte(lane, byte) : lane * width + byte]);
    });
}

void Origins::notice_unwritten(const Transfer& transfer) {
  const int bytes = transfer.definition().shape.bytes;
  u64 seen[2] = {};
  transfer.for_each_lds_span([&](int, int, u64 address, int) {
    u64 flags[2];
    std::memcpy(flags, &unwritten_[std::min(address, lds_size_)], sizeof flags);
    seen[0] |= flags[0];
    seen[1] |= flags[1];
  });
  if (seen[0] & low_bits(8 * bytes) || seen[1] & low_bits(8 * std::max(bytes - 8, 0)))
    start_following();
}

void Origins::read_lds(const Wave& wave, const Transfer& transfer) {
  if (!any_unwritten_) notice_unwritten(transfer);
  if (!active()) return;
  const int width = lane_bytes(transfer);
  std::vector<Tag> tags(kLanes * width);
  Tag any = kComputed;
  transfer.for_each_lds_span([&](int lane, int piece, u64 address, int bytes) {
    for (int byte = 0; byte < bytes; ++byte)
      any |= tags[lane * width + piece * bytes + byte] = lds_tag(wave, transfer, address + byte);
  });
  if (!any && transfer.definition().shape.half < 0) tags.clear();
  fill_registers(wave, transfer, tags);
}

void Origins::write_lds(const Wave& wave, const Transfer& transfer) {
  if (active()) write_lds_tags(wave, transfer);
  if (uses_marks(wave)) tag_unwritten_runs(wave, transfer);
  transfer.for_each_lds_extent([&](u64 address, u64 bytes) {
    if (address < lds_size_)
      std::fill_n(&unwritten_[address], std::min(bytes, lds_size_ - address), 0);
  });
}

void Origins::write_lds_tags(const Wave& wave, const Transfer& transfer) {
  const int width = lane_bytes(transfer);
  const bool atomic = transfer.definition().access == Access::atomic;
  const Run* run = transfer.runs.data();
  transfer.for_each_lds_span([&](int lane, int piece, u64 address, u64 bytes) {
    const u64 inside = address < lds_size_ ? std::min(bytes, lds_size_ - address) : 0;
    for (u64 byte = 0; byte < inside; ++byte) {
      Tag tag = kComputed;
      if (transfer.space == Transfer::Space::copy && follows_all_)
        tag = byte < run->valid ? run->address + byte : kZeroFill;
      else if (!transfer.tags.empty())
        tag = transfer.tags[lane * width + piece * bytes + byte];
      lds[address + byte] = atomic ? mixed(lds_tag(wave, transfer, address + byte), tag) : tag;
      if (follows_all_) lds_writer[address + byte] = transfer.instruction->index * 32 + wave.id;
    }

    if (transfer.space == Transfer::Space::copy) ++run;
  });
}

void Origins::landed(const Wave& wave, const Transfer& transfer) {
  const Access access = transfer.definition().access;
  if (access == Access::copy_from_lds) {
    WrittenMarks marks(*wave.group);
    for (const Run& run : transfer.runs)
      for (u64 done = 0; done < run.valid; done += kMarkedAtOnce) {
        Tag tags[kMarkedAtOnce];
        const u64 bytes = std::min<u64>(run.valid - done, kMarkedAtOnce);
        for (u64 byte = 0; byte < bytes; ++byte)
          tags[byte] = lds_tag(wave, transfer, run.lds + done + byte);
        store(wave, transfer, marks, run.address + done, {tags, bytes});
      }
  } else if (transfer.space == Transfer::Space::lds || transfer.space == Transfer::Space::copy) {
    if (access == Access::read || access == Access::atomic) read_lds(wave, transfer);
    if (access != Access::read) write_lds(wave, transfer);
  } else if (active()) {
    fill_registers(wave, transfer, transfer.tags);
  }
}

}  // namespace emulator
