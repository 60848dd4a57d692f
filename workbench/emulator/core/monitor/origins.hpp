// Follows tags through memory, and finds unwritten LDS or global memory that reaches a store.
//
// A probe follows every byte. A check follows nothing until an unwritten byte is first read.
#pragma once

#include <span>
#include <unordered_set>

#include "monitor/findings.hpp"
#include "monitor/tags.hpp"
#include "monitor/written_marks.hpp"

namespace emulator {

bool is_nan(Instruction::Result type, u64 bits);

class Origins {
 public:
  Origins(FindingLog& log, bool follows_all, bool follows_nans)
      : log_(log), follows_all_(follows_all), follows_nans_(follows_nans) {}

  void start(const Workgroup& group);
  void issued(const Wave& wave, Transfer& transfer);
  void landed(const Wave& wave, const Transfer& transfer);

  void before(const Wave& wave, const Instruction& instruction) {
    if (active()) registers[wave.id].propagate(wave, instruction, any_unwritten_);
  }

  // Marks the NaNs that the wave's last instruction made as if they were unwritten bytes, and
  // unmarks its other results. A store of one is then reported with that instruction.
  void follow_nans(const Wave& wave);

  std::vector<RegisterTags> registers;
  std::vector<Tag> lds;
  std::vector<i32> lds_writer;  // instruction * 32 + wave, or -1; kept by probes only

 private:
  bool active() const { return follows_all_ || any_unwritten_; }
  Tag loaded_tag(const Wave& wave, const Transfer& transfer, int lane, int byte);
  Tag lds_tag(const Wave& wave, const Transfer& transfer, u64 address) const;
  void notice_unwritten(const Transfer& transfer);
  void store_globally(const Wave& wave, const Transfer& transfer);
  void report(const Wave& wave, const Transfer& store, Tag tag);
  void fill_registers(const Wave& wave, const Transfer& transfer, const std::vector<Tag>& tags);
  void read_lds(const Wave& wave, const Transfer& transfer);
  void write_lds(const Wave& wave, const Transfer& transfer);
  void write_lds_tags(const Wave& wave, const Transfer& transfer);
  void start_following();

  // Global memory, in global_origins.cpp.
  bool uses_marks(const Wave& wave) const { return !follows_all_ && wave.group->memory->has_marks; }
  u64 unwritten_bytes(WrittenMarks& marks, u64 address, int bytes, const u8* before = nullptr);
  Tag global_tag(const Wave& wave, const Transfer& transfer, u64 address);
  u64 address_in(Tag tag) const;
  void notice_unwritten_lanes(const Wave& wave, const Transfer& transfer);
  void tag_unwritten_runs(const Wave& wave, const Transfer& transfer);
  void store(const Wave& wave, const Transfer& transfer, WrittenMarks& marks, u64 address,
             std::span<const Tag> tags);
  void combine_globally(const Wave& wave, Transfer& transfer);

  FindingLog& log_;
  const bool follows_all_, follows_nans_;
  bool any_unwritten_ = false;
  u64 lds_size_ = 0;
  std::vector<u8> unwritten_;  // padded with zeros
  std::vector<std::vector<Tag>> scratch_;
  std::vector<const Instruction*> previous_;  // of each wave, when NaNs are followed
  std::array<u64, kLanes> unwritten_lanes_;  // the unwritten bytes of the load that is being issued
  std::vector<u64> pages_;                   // A tag has room for an index here, and no address.
  std::map<u64, u32> page_indices_;
  std::unordered_set<u64> nan_sums_;  // addresses at which an atomic has left a NaN
};

}  // namespace emulator
