// Follows tags through memory, and finds unwritten LDS that reaches a global store.
//
// A probe follows every byte. A check follows nothing until unwritten LDS is first read.
#pragma once

#include "monitor/findings.hpp"
#include "monitor/tags.hpp"

namespace emulator {

class Origins {
 public:
  Origins(FindingLog& log, bool follows_all) : log_(log), follows_all_(follows_all) {}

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
  Tag loaded_tag(const Wave& wave, const Transfer& transfer, int lane, int byte) const;
  Tag lds_tag(const Wave& wave, const Transfer& transfer, u64 address) const;
  void notice_unwritten(const Transfer& transfer);
  void store_globally(const Wave& wave, const Transfer& transfer);
  void report(const Wave& wave, const Transfer& store, Tag tag);
  void fill_registers(const Wave& wave, const Transfer& transfer, const std::vector<Tag>& tags);
  void read_lds(const Wave& wave, const Transfer& transfer);
  void write_lds(const Wave& wave, const Transfer& transfer);
  void write_lds_tags(const Wave& wave, const Transfer& transfer);
  void start_following();

  FindingLog& log_;
  const bool follows_all_;
  bool any_unwritten_ = false;
  u64 lds_size_ = 0;
  std::vector<u8> unwritten_;  // padded with zeros
  std::vector<std::vector<Tag>> scratch_;
  std::vector<const Instruction*> previous_;  // of each wave, when NaNs are followed
};

}  // namespace emulator
