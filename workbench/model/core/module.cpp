// The scheduler's Python face. Everything arrives by name, so no layout is written twice.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <numeric>

#include "compute_unit.hpp"

namespace nb = nanobind;
using namespace model;

namespace {

template <class T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using WaveColumns = std::tuple<Column<uint32_t>, Column<uint32_t>, Column<uint16_t>,
                               Column<uint8_t>, Column<uint64_t>>;

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

template <class T>
std::span<const T> view(const Column<T>& column) {
  return {column.data(), column.size()};
}

template <class T>
nb::object to_numpy(std::vector<T>& values) {
  auto* owned = new std::vector<T>(std::move(values));
  nb::capsule owner(owned, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  return nb::cast(nb::ndarray<nb::numpy, T>(owned->data(), {owned->size()}, owner));
}

// A figure that is not named is zero.
template <class T>
void read(const nb::dict& from, const std::string& name, T& to, double absent = 0) {
  const nb::str key(name.c_str());
  to = T(from.contains(key) ? nb::cast<double>(from[key]) : absent);
}
#define READ(object, field) read(from, #field, object.field)

Machine to_machine(const nb::dict& from) {
  Machine m;
  READ(m, simds), READ(m, barrier_release), READ(m, after_matrix), READ(m, workgroup_launch);
  READ(m, lds_queue_slots), READ(m, lds_slot_cycles), READ(m, lds_latency);
  READ(m, lds_partitions), READ(m, lds_fill_cycles);
  READ(m, memory_queue_cycles), READ(m, lines_in_flight);
  READ(m, scalar_cache_lines), READ(m, l1_lines), READ(m, l2_lines);
  READ(m, scalar_latency), READ(m, l1_latency), READ(m, l2_latency), READ(m, home_latency);
  READ(m, store_latency), READ(m, l2_cycles), READ(m, home_cycles);
  for (int queue = 0; queue < kQueues; ++queue) {
    read(from, std::string("limit_") + kQueueNames[queue], m.counter_limit[queue], Counter::kDepth);
    require(m.counter_limit[queue] > 0, "a counter holds nothing");
  }
  require(m.simds > 0 && m.lds_queue_slots > 0 && m.lines_in_flight > 0, "a unit is missing");
  require(m.lds_partitions > 0 && m.lds_partitions <= 8, "LDS has 1 to 8 partitions");
  return m;
}

std::vector<Registers> to_registers(const nb::dict& from, const char* name) {
  std::vector<Registers> ranges;
  if (!from.contains(name)) return ranges;
  for (auto [first, count] : nb::cast<std::vector<std::pair<int, int>>>(from[name])) {
    require(first >= 0 && count >= 0 && first + count <= kRegisters, "a register is out of range");
    ranges.push_back({first, count});
  }
  return ranges;
}

Op to_op(const nb::dict& from) {
  Op op{};
  READ(op, hold), READ(op, fetch), READ(op, latency), READ(op, priority);
  READ(op, scalar), READ(op, vector), READ(op, trans), READ(op, matrix), READ(op, excludes_matrix);
  READ(op, select);
  READ(op, send), READ(op, receive), READ(op, address), READ(op, uses_l1), READ(op, fills_lds);
  read(from, "hold_taken", op.hold_taken, op.hold);
  read(from, "queue", op.queue, -1);
  require(op.queue < kQueues, "no such queue");
  const auto kind = std::ranges::find(kKindNames, nb::cast<std::string>(from["kind"]));
  require(kind != kKindNames.end(), "no such kind of instruction");
  op.kind = Kind(kind - kKindNames.begin());
  op.wait.fill(-1);
  if ((op.waits = from.contains("wait")))
    for (int queue = 0; queue < kQueues; ++queue)
      op.wait[queue] = nb::cast<int>(from["wait"][queue]);
  op.reads = to_registers(from, "reads");
  op.writes = to_registers(from, "writes");
  return op;
}

WaveTrace to_trace(const WaveColumns& columns, size_t ops) {
  const auto& [instruction, line_count, lds_cycles, lds_partitions, lines] = columns;
  const WaveTrace trace{view(instruction), view(line_count), view(lds_cycles), view(lds_partitions),
                        view(lines)};
  const size_t steps = instruction.size();
  require(steps > 0 && line_count.size() == steps && lds_cycles.size() == steps &&
              lds_partitions.size() == steps,
          "a trace is empty or ragged");
  require(std::ranges::max(trace.instruction) < ops, "a trace leaves the program");
  require(
      std::accumulate(trace.line_count.begin(), trace.line_count.end(), size_t{0}) == lines.size(),
      "a trace's lines do not add up");
  return trace;
}

struct Program {
  explicit Program(const nb::list& costs) {
    for (nb::handle cost : costs) ops.push_back(to_op(nb::cast<nb::dict>(cost)));
  }
  std::vector<Op> ops;
};

nb::dict replay(const nb::dict& figures, Program program, const Column<double>& miss_share,
                const std::vector<WaveColumns>& waves, int waves_per_group, int resident) {
  const Machine machine = to_machine(figures);
  require(miss_share.size() == program.ops.size(), "each instruction needs its share of misses");
  for (size_t i = 0; i < program.ops.size(); ++i) program.ops[i].miss_share = miss_share(i);
  require(waves_per_group > 0 && resident > 0 && waves.size() % waves_per_group == 0,
          "waves come in whole workgroups");
  require(size_t(waves_per_group) * resident <= ComputeUnit::kMaxSlots &&
              waves.size() <= ComputeUnit::kMaxWaves,
          "too many waves");
  std::vector<WaveTrace> traces;
  for (const WaveColumns& wave : waves) traces.push_back(to_trace(wave, program.ops.size()));

  ComputeUnit unit(machine, program.ops, traces, waves_per_group, resident);
  std::vector<WaveResult> results;
  {
    nb::gil_scoped_release unlocked;
    results = unit.run();
  }

  nb::list timed;
  for (WaveResult& wave : results)
    timed.append(nb::make_tuple(wave.simd, wave.start, wave.end, to_numpy(wave.stall),
                                to_numpy(wave.hold), to_numpy(wave.cause)));
  nb::dict outcome;
  outcome["waves"] = timed;
  outcome["drained"] = unit.memory().drained_at();
  outcome["lds_cycles"] = unit.lds().busy();
  outcome["l1_lines"] = unit.memory().traffic().l1_lines;
  outcome["l2_lines"] = unit.memory().traffic().l2_lines;
  outcome["home_lines"] = unit.memory().traffic().home_lines;
  return outcome;
}

nb::tuple names(std::span<const char* const> texts) {
  nb::list list;
  for (const char* text : texts) list.append(text);
  return nb::tuple(list);
}

}  // namespace

NB_MODULE(_scheduler, module) {
  module.attr("QUEUES") = names(kQueueNames);
  module.attr("STALL_CAUSES") = names(kCauseNames);
  nb::class_<Program>(module, "Program").def(nb::init<const nb::list&>());
  module.def("replay", &replay);
}
