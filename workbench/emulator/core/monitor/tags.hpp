// A tag says where a byte came from. Tags follow bytes through a wave's registers.
#pragma once

#include <array>

#include "wave.hpp"

namespace emulator {

// A global address, or one of the values below.
using Tag = u64;
constexpr Tag kComputed = 0;
constexpr Tag kZeroFill = 1;  // a load out of range

// A byte that depends on unwritten memory. Unlike an address, this survives arithmetic.
constexpr Tag unwritten_tag(u32 instruction, int wave, u32 address) {
  return Tag{1} << 63 | Tag{address} << 32 | Tag(wave) << 24 | instruction;
}
constexpr Tag kFromGlobal = Tag{1} << 31;  // The memory is global, and not LDS.
constexpr bool is_unwritten(Tag tag) { return tag >> 63; }
constexpr bool is_from_global(Tag tag) { return is_unwritten(tag) && tag & kFromGlobal; }
constexpr Tag mixed(Tag a, Tag b = kComputed) {
  return is_unwritten(a) ? a : is_unwritten(b) ? b : kComputed;
}

class RegisterTags {
 public:
  // Whether a choice depends on the unwritten global memory that was compared to make it.
  bool follows_comparisons = false;

  void reset();

  // Byte `byte` of a register operand, counted across its dwords.
  Tag get(const Operand& operand, int lane, int byte) const;
  void set(const Operand& operand, int lane, int byte, Tag tag);
  bool any(const Operand& operand) const;
  void clear(const Operand& operand, LaneMask lanes, const Wave& wave);

  // Call before an ALU, cross-lane or matrix instruction runs.
  void propagate(const Wave& wave, const Instruction& instruction, bool any_unwritten);
  // The tags of result `result` of a cross-lane instruction, four for each lane.
  std::vector<Tag> routed(const Wave& wave, const Instruction& instruction, int result) const;

 private:
  struct Update;
  using Bytes = std::array<std::array<Tag, 4>, kLanes>;

  Tag seen(const Wave& wave, const Instruction& instruction, int source, int lane, int byte) const;
  Update through_alu(const Wave& wave, const Instruction& instruction, bool any_unwritten) const;
  void trace_bytes(const Wave& wave, const Instruction& instruction, Update& update) const;
  void mix_bytes(const Wave& wave, const Instruction& instruction, Update& update) const;
  void trace_scalar_bytes(const Wave& wave, const Instruction& instruction, Update& update) const;
  void follow_choice(const Wave& wave, const Instruction& instruction, Update& update) const;
  void apply(const Wave& wave, const Instruction& instruction, const Update& update);
  void through_matrix(const Wave& wave, const Instruction& instruction, bool any_unwritten);

  // Vector registers from 0 and scalar ones from kRegisters; null where no byte has a tag.
  std::array<std::unique_ptr<Bytes>, 2 * kRegisters + kWidestOperand> registers_;
  // For each lane of the masks that comparisons wrote, by scalar register.
  std::map<int, std::array<Tag, kLanes>> compared_;
};

}  // namespace emulator
