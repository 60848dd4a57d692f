// What a replay of one workgroup writes down: its trace, its LDS traffic and where it stopped.
#pragma once

#include "isa/tensor.hpp"
#include "monitor/banks.hpp"
#include "monitor/origins.hpp"

namespace emulator {

// These records reach Python as NumPy structured arrays; emulator/records.py mirrors them.
struct Step {
  u32 instruction;
  u16 lds_cycles = 0, lds_ideal = 0;
  u32 lines = 0;           // distinct 128-byte lines of global memory
  u32 bytes = 0;           // moved to or from global memory
  u32 lds_partitions = 0;  // one bit for each 64 KiB touched
};

// The stretch of LDS in which one access met the bytes of one buffer.
struct LdsUse {
  u32 instruction, wave, barriers_passed;
  i32 buffer;  // -1 for computed bytes, -2 for bytes that nothing wrote
  u32 low, high;
};

struct LaneAddress {
  u32 wave, step, lane, piece, address;
};

struct RecorderOptions {
  bool trace = false, lds_uses = false, descriptors = false;
  i64 addresses_of = -1;   // an instruction
  std::vector<u32> stops;  // instructions before which each wave is held
  u64 stop_iteration = 0;  // on which visit
};

class Recorder {
 public:
  explicit Recorder(const RecorderOptions& options) : options(options) {}

  void start(const Workgroup& group);
  // False holds the wave before the instruction.
  bool before(const Wave& wave, const Instruction& instruction);
  void issued(const Wave& wave, const Transfer& transfer, BankCost cost, const Origins* origins);

  const RecorderOptions options;
  std::vector<std::vector<Step>> steps;
  std::vector<std::vector<u64>> lines;
  std::vector<LdsUse> lds_uses;
  std::vector<LaneAddress> addresses;
  std::vector<std::tuple<u32, int, TensorDescriptor>> descriptors;  // instruction and wave
  std::vector<u64> visits;

 private:
  void trace(const Wave& wave, const Transfer& transfer, BankCost cost);
  void note_uses(const Wave& wave, const Transfer& transfer, const Origins& origins);
};

}  // namespace emulator
