// What the scheduler is told: the machine, the cost of each instruction, and the waves' traces.
// No hardware figure stands here; all come from constants.toml.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace model {

using Cycle = int64_t;

enum class Kind : uint8_t {
  alu,
  lds,
  load,
  store,
  scalar_load,
  signal,
  await_barrier,
  barrier,
  priority
};
inline constexpr std::array kKindNames = {
    "alu", "lds", "load", "store", "scalar_load", "signal", "await_barrier", "barrier", "priority"};

// The in-order completion queues that wait counters watch.
inline constexpr std::array kQueueNames = {"ds", "scalar", "load", "store", "async", "tensor"};
inline constexpr int kQueues = kQueueNames.size();

// Why an instruction issued late. The first kQueues causes are waits, in the order of the queues.
enum class Cause : uint8_t {
  barrier = kQueues,
  matrix_pipe,
  vector_pipe,
  scalar_pipe,
  lds_queue,
  memory_queue,
  dependency,
  fetch
};
inline constexpr std::array kCauseNames = {
    "lds wait",    "scalar load wait", "memory wait", "store wait",  "async copy wait",
    "tensor wait", "barrier",          "matrix pipe", "vector pipe", "scalar pipe",
    "lds queue",   "memory queue",     "dependency",  "fetch"};

struct Registers {
  int first, count;
};
inline constexpr int kRegisters = 2048;

struct Op {
  Kind kind;
  int hold;        // cycles until the wave may issue again
  int hold_taken;  // the same where the next step is not the next instruction
  int fetch;
  int scalar, vector, trans, matrix;  // cycles for which each pipe of the SIMD is taken
  double select;  // cycles in the one unit that serves all SIMDs' short v_cndmask
  bool excludes_matrix;
  int latency;  // until `writes` may be read
  int queue;    // -1 for none
  std::array<int, kQueues> wait;
  bool waits;
  int send, receive;  // cycles on the bus to and from LDS
  int address;        // least cycles in the vector memory's address unit
  bool uses_l1, fills_lds;
  double miss_share;  // this unit's part of fetching a line that several units want
  int priority;
  std::vector<Registers> reads, writes;
};

struct Machine {
  int simds;
  std::array<int, kQueues> counter_limit;
  int barrier_release, after_matrix, workgroup_launch;
  int lds_queue_slots, lds_slot_cycles, lds_latency, lds_partitions;
  double lds_fill_cycles;  // for each line
  int memory_queue_cycles, lines_in_flight;
  int scalar_cache_lines, l1_lines, l2_lines;
  int scalar_latency, l1_latency, l2_latency, home_latency, store_latency;
  double l2_cycles, home_cycles;  // for each line, at this unit's share of the bandwidth
};

struct WaveTrace {
  std::span<const uint32_t> instruction, line_count;
  std::span<const uint16_t> lds_cycles;
  std::span<const uint8_t> lds_partitions;
  std::span<const uint64_t> lines;
};

// Step i waits stall[i] cycles for cause[i], issues, and keeps the wave for hold[i] cycles.
struct WaveResult {
  int simd = 0;
  Cycle start = 0, end = 0;
  std::vector<int32_t> stall, hold;
  std::vector<uint8_t> cause;
};

}  // namespace model
