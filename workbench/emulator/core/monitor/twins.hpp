// How a wave's twins differ from it. unwritten_registers.hpp says what they are for.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "monitor/findings.hpp"
#include "wave.hpp"

namespace emulator {

// The wave itself begins with all bits set. Its twins begin with zero, and with about the largest
// and the least number of any format, so that a comparison or a maximum comes out differently.
constexpr int kTwins = 3;
constexpr u32 kFirstValues[kTwins] = {0, 0x78787878, 0xf0f0f0f0};
constexpr int kFile = 2 * kRegisters + kWidestOperand;  // scalar registers from kRegisters

// The first instruction that read a register before anything wrote it.
struct Reader {
  u32 instruction = 0;
  int wave = 0, register_index = -1;

  explicit operator bool() const { return register_index >= 0; }
};

// Each twin's value of a register, XOR the wave's. A scalar register uses lane 0.
using Difference = std::array<Row, kTwins>;

// Visits the unified index of each register that an operand names and uses.
template <class Visit>
void for_each_register(const Operand& operand, Visit visit) {
  if (!operand.is_register()) return;
  const bool one_of_pair =
      operand.packed && operand.element_bits == 32 && (operand.halves == 0 || operand.halves == 3);
  const int first = operand.unified_index() + (one_of_pair && operand.halves);
  for (int index = first; index < first + (one_of_pair ? 1 : operand.dwords); ++index) visit(index);
}

template <class Visit>
void for_each_source(const Instruction& instruction, Visit visit) {
  for (const Instruction* part = &instruction; part; part = part->partner)
    for (int source = 0; source < part->source_count; ++source)
      for_each_register(part->src[source], visit);
}

template <class Visit>
void for_each_result(const Instruction& instruction, Visit visit) {
  const Definition& definition = *instruction.definition;
  for (const Instruction* part = &instruction; part; part = part->partner)
    for (const Operand& result : part->dst)
      for (int dword = 0; result.is_register() && dword < result.dwords; ++dword)
        visit(result.unified_index() + dword);
  // Those that save EXEC have no slot left to declare SCC in.
  const Operand& second = instruction.dst[1];
  if (definition.pipe == Pipe::salu && second.kind == Operand::scalar && second.index >= kExec &&
      second.index < kScc)
    visit(kRegisters + kScc);
}

// The differences of LDS or of a wave's scratch memory, up to the last byte that has had one.
struct MemoryDifference {
  std::vector<u8> bytes[kTwins];
  std::vector<Reader> readers;  // by dword
  u64 low = ~u64{0}, high = 0;

  bool overlaps(u64 address, u64 size) const { return address < high && address + size > low; }

  void clear(u64 address, u64 size) {
    if (!overlaps(address, size)) return;
    for (auto& twin : bytes) std::fill_n(&twin[address], std::min(size, high - address), 0);
  }

  void set(u64 address, int twin, u8 difference, Reader reader) {
    constexpr int kWidestAccess = 16;
    low = std::min(low, address);
    high = std::max(high, address + 1);
    for (auto& each : bytes) each.resize(high + kWidestAccess);
    readers.resize((high + kWidestAccess) / 4 + 1);
    bytes[twin][address] = difference;
    readers[address / 4] = reader;
  }
};

struct Twins {
  FindingLog& log;
  u64* epoch = nullptr;
  std::array<LaneMask, kFile> lanes;  // those in which some twin differs
  std::array<bool, kFile> untouched;  // they still differ as they did at first
  std::array<Reader, kFile> readers;
  std::array<std::unique_ptr<Difference>, kFile> differences;
  MemoryDifference scratch;

  // It is meaningful only in the register's `lanes`.
  Difference& difference(int index) {
    if (!differences[index]) differences[index] = std::make_unique<Difference>();
    if (std::exchange(untouched[index], false))
      for (int twin = 0; twin < kTwins; ++twin) {
        // Two unwritten registers should not cancel.
        const u32 own = twin ? u32(scramble(index + twin * kFile) >> 20) & 0x03030303 : 0;
        broadcast((*differences[index])[twin], ~(kFirstValues[twin] | own));
      }
    return *differences[index];
  }

  Reader reader(const Wave& wave, const Instruction& instruction, int index) const {
    return readers[index] ? readers[index] : Reader{instruction.index, wave.id, index};
  }

  void clear(int index, LaneMask written) {
    lanes[index] &= index < kRegisters ? ~written : 0;
    if (!lanes[index]) readers[index] = {};
  }

  void set(int index, const Difference& value, LaneMask written, Reader from) {
    LaneMask differing = 0;
    for_each_lane(written, [&](int lane) {
      for (const Row& twin : value) differing |= LaneMask{twin[lane] != 0} << lane;
    });
    if (differing) {
      *epoch += !lanes[index];
      for (int twin = 0; twin < kTwins; ++twin)
        blend(difference(index)[twin], value[twin], written);
      if (from) readers[index] = from;
    }
    lanes[index] = (lanes[index] & ~written) | differing;
    if (!lanes[index]) readers[index] = {};
  }

  void report(const Wave& wave, const Instruction& use, Reader from, Hazard hazard) {
    log.add({.hazard = hazard,
             .first = {from.instruction, from.wave},
             .second = {use.index, wave.id, i64(wave.steps)},
             .register_index = from.register_index});
  }

  void check_address(const Wave& wave, const Instruction& instruction);
  void check_branch(const Wave& wave, const Instruction& instruction);
  bool routes_only_written(const Wave& wave, const Instruction& instruction);
  void compute(const Wave& wave, const Instruction& instruction);
  void run(Wave& wave, const Instruction& instruction, Reader from);
  template <class Visit>
  void for_each_stored_difference(const Wave& wave, const Transfer& transfer, Visit visit);
  template <class Place>
  void load(const Wave& wave, const Transfer& transfer, const MemoryDifference& memory,
            Place place);
};

}  // namespace emulator
