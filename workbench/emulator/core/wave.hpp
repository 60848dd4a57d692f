// The state of a running wave and of its workgroup.
#pragma once

#include <cstring>
#include <memory>

#include "guest_memory.hpp"
#include "polling.hpp"
#include "transfer.hpp"

namespace emulator {

struct Workgroup;
class Console;
class Monitor;
class Sharing;

struct Wave {
  enum class State { running, copying, polling, at_barrier, held, ended };

  // Both files are padded, so that no operand that passed validation can reach past them.
  Row vgpr[kRegisters + kWidestOperand];
  u32 sgpr[kRegisters + kWidestOperand];

  Workgroup* group = nullptr;
  int id = 0, size = 64;
  State state = State::ended;
  u32 next = 0;     // index of the next instruction
  u32 current = 0;  // index of the one that is running
  u64 steps = 0, steps_at_barrier = 0;
  u32 signals = 0, barriers_passed = 0;
  bool flush_f32 = false;
  std::vector<u8> scratch;  // each lane's bytes, end to end
  TransferQueues transfers;
  Polling polling;

  const Features& features() const;
  LaneMask all_lanes() const { return low_bits(size); }
  LaneMask exec() const { return pair(kExec) & all_lanes(); }

  u64 pair(int index) const { return sgpr[index] | u64{sgpr[index + 1]} << 32; }

  void set_pair(int index, u64 value) {
    sgpr[index] = u32(value);
    sgpr[index + 1] = u32(value >> 32);
  }

  void set_mask(int index, LaneMask mask) {
    sgpr[index] = u32(mask);
    if (size == 64) sgpr[index + 1] = u32(mask >> 32);
  }

  u64 read_scalar(const Operand& operand) const {
    if (operand.kind != Operand::scalar) return operand.value;
    return operand.dwords > 1 ? pair(operand.index) : sgpr[operand.index];
  }

  void write_scalar(const Operand& operand, u64 value) {
    if (operand.kind != Operand::scalar) return;
    if (operand.dwords > 1)
      set_pair(operand.index, value);
    else
      sgpr[operand.index] = u32(value);
  }

  void set_mode(u32 mode);
};

enum class Landing { early, late, seeded };

// Flat addresses choose a space by their top bits.
constexpr u64 kSharedAperture = u64{1} << 60, kPrivateAperture = u64{2} << 60;
constexpr bool is_private(u64 address) { return address >> 60 == kPrivateAperture >> 60; }

struct Workgroup {
  const Program* program = nullptr;
  GuestMemory* memory = nullptr;
  Monitor* monitor = nullptr;  // null when nothing is collected
  UndoLog* undo = nullptr;
  Console* console = nullptr;
  Sharing* sharing = nullptr;
  Landing landing = Landing::early;
  u64 code_base = 0;
  u64 index = 0;
  u64 position = 0;  // among the workgroups that the launch runs
  u32 scratch_bytes = 0;

  std::vector<std::unique_ptr<Wave>> waves;
  std::vector<u8> lds;  // the whole allocation
  u32 barriers_opened = 0;

  u64 path_hash = 0;    // of the branches taken
  u64 output_hash = 0;  // of the bytes stored
  u64 access_hash = 0;  // of the global addresses reached
  u64 last_address = 0, stores = 0;

  u64 reach(u64 address);

  // Opens the barrier if every wave that is still running has arrived.
  void open_barrier();
};

inline const Features& Wave::features() const { return group->program->features; }

constexpr u64 scramble(u64 value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
  return (value ^ value >> 29) * 0xbf58476d1ce4e5b9 + 1;
}

inline u64 Workgroup::reach(u64 address) {
  access_hash = access_hash * 0x9e3779b97f4a7c15 + address;
  return last_address = address;
}

}  // namespace emulator
