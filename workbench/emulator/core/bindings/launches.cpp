// Runs a grid, or replays one workgroup, and hands back what was collected.
#include <algorithm>

#include "bindings/bindings.hpp"
#include "grid.hpp"

namespace emulator {
namespace {

constexpr const char* kHazards[] = {
    "no_barrier",        "in_flight_at_barrier", "in_flight_in_wave", "register_pending",
    "register_stored",   "register_address",     "register_branch",   "memory_unwritten",
    "range_overflow",    "out_of_bounds",        "uninitialized",     "barrier_mismatch",
    "global_no_barrier", "global_unwaited",      "global_unordered",  "global_narrow",
    "global_unreleased", "global_unacquired"};

template <class T>
nb::bytes as_bytes(const std::vector<T>& values) {
  return nb::bytes(values.data(), values.size() * sizeof(T));
}

Marks read_marks(nb::handle fields) {
  if (fields.is_none()) return {};
  const auto [bytes, poison, phase, element, is_nan, is_workspace] =
      nb::cast<std::array<u64, 6>>(fields);
  return {reinterpret_cast<u8*>(bytes),
          reinterpret_cast<u8*>(poison),
          u32(phase),
          u32(element),
          bool(is_nan),
          bool(is_workspace)};
}

Region read_region(nb::handle fields) {
  return {nb::cast<i32>(fields[0]),  nb::cast<u64>(fields[1]),
          nb::cast<u64>(fields[2]),  reinterpret_cast<u8*>(nb::cast<uintptr_t>(fields[3])),
          nb::cast<bool>(fields[4]), read_marks(fields[5])};
}

// The caller keeps `fields` and the regions' arrays alive.
Dispatch read_dispatch(const Program& program, const nb::dict& fields) {
  Dispatch dispatch{&program};
  for (nb::handle region : fields["regions"]) dispatch.memory.add(read_region(region));
  dispatch.memory.page_in = [ask = nb::handle(fields["page_in"].ptr())](u64 address, u64 bytes,
                                                                        bool writing) {
    const nb::gil_scoped_acquire acquired;
    const nb::object answer = ask(address, bytes, writing);
    if (nb::isinstance<nb::str>(answer)) throw Fault(nb::cast<std::string>(answer));
    return read_region(answer);
  };
  take(fields, "hostcall_address", dispatch.console.hostcall_address);
  take(fields, "printf_address", dispatch.console.buffer_address);
  take(fields, "printf_hashes", dispatch.console.hashes);
  take(fields, "printf_formats", dispatch.console.formats);
  take(fields, "code_base", dispatch.code_base);
  take(fields, "entry", dispatch.entry);
  take(fields, "grid", dispatch.grid);
  take(fields, "block", dispatch.block);
  take(fields, "lds_declared", dispatch.lds_declared);
  take(fields, "lds_allocated", dispatch.lds_allocated);
  take(fields, "scratch_bytes", dispatch.scratch_bytes);
  take(fields, "user_sgprs", dispatch.user_sgprs);
  take(fields, "id_sgprs", dispatch.id_sgprs);
  take(fields, "id_dimensions", dispatch.id_dimensions);
  take(fields, "capacity", dispatch.capacity);
  take(fields, "mode", dispatch.mode);
  take(fields, "landing", dispatch.landing);
  take(fields, "seed", dispatch.seed);
  take(fields, "patience", dispatch.patience);

  const auto& [x, y, z] = dispatch.block;
  const double lanes = double(x) * y * z;
  if (lanes < 1 || lanes > 1024 || std::ranges::min(dispatch.grid) == 0 ||
      dispatch.entry >= program.instructions.size() || dispatch.user_sgprs.size() > kVcc ||
      std::ranges::max(dispatch.id_sgprs) >= kVcc || dispatch.lds_allocated % 16)
    throw std::invalid_argument("the launch is malformed");
  return dispatch;
}

// Runs `work` without the GIL, and raises what a signal handler raised meanwhile.
template <class Work>
void interruptibly(Work work) {
  std::optional<nb::python_error> raised;
  {
    const nb::gil_scoped_release released;
    work([&] {
      const nb::gil_scoped_acquire acquired;
      if (PyErr_CheckSignals()) raised.emplace();
      return raised.has_value();
    });
  }
  if (raised) throw std::move(*raised);
}

nb::object describe(const std::optional<LocatedFault>& fault) {
  if (!fault) return nb::none();
  return nb::make_tuple(fault->message, fault->workgroup, fault->wave, fault->instruction,
                        fault->is_hang);
}

nb::dict describe(const Finding& finding) {
  const Occurrence& example = finding.example;
  auto party = [](const Party& one, u32 waves) {
    return nb::make_tuple(one.instruction, one.wave, one.step, waves);
  };
  nb::dict fields;
  fields["hazard"] = kHazards[int(example.hazard)];
  fields["first"] = party(example.first, finding.first_waves);
  fields["second"] = party(example.second, finding.second_waves);
  fields["queue"] = queue_name(example.queue);
  fields["outstanding"] = example.outstanding;
  fields["barrier"] = example.barrier;
  fields["register"] = example.register_index;
  fields["workgroup"] = finding.workgroup;
  fields["first_position"] = example.first_position;
  fields["count"] = finding.count;
  fields["low"] = std::min(finding.low, finding.high);
  fields["high"] = finding.high;
  fields["size"] = std::count(finding.bytes.begin(), finding.bytes.end(), true);
  return fields;
}

nb::list describe(const FindingLog& log) {
  nb::list findings;
  for (const auto& [key, finding] : log.findings) findings.append(describe(finding));
  return findings;
}

nb::dict launch(const Program& program, const nb::dict& fields, const nb::bytes& chosen,
                bool monitored, bool check, int threads, i64 cap, bool wants_footprint) {
  Dispatch dispatch = read_dispatch(program, fields);
  std::atomic<i64> allowance = cap;
  if (cap) dispatch.allowance = &allowance;
  std::vector<u64> workgroups(chosen.size() / sizeof(u64));
  std::copy_n(chosen.c_str(), workgroups.size() * sizeof(u64),
              reinterpret_cast<char*>(workgroups.data()));
  GlobalShadow shadow;
  std::optional<MonitorOptions> options;
  if (monitored) options = {.check = check, .shadow = check ? &shadow : nullptr};
  GridResult result;
  interruptibly([&](const auto& interrupted) {
    result = run_grid(dispatch, workgroups, options, threads, interrupted);
  });

  nb::dict collected;
  collected["fault"] = describe(result.fault);
  collected["counts"] = as_bytes(result.counts);
  collected["lds_totals"] = as_bytes(result.lds_totals);
  collected["workgroups"] = as_bytes(result.workgroups);
  collected["findings"] = describe(result.log);
  collected["footprint"] = as_bytes(wants_footprint ? shadow.footprint() : std::vector<Touch>{});
  nb::dict inputs;
  for (const auto& [workgroup, logged] : result.inputs)
    inputs[nb::int_(workgroup)] = as_bytes(logged);
  collected["inputs"] = inputs;
  nb::list printed;
  for (const auto& [workgroup, is_error, text] : result.printed)
    printed.append(nb::make_tuple(is_error, nb::bytes(text.data(), text.size())));
  collected["printed"] = printed;
  collected["has_dropped_text"] = result.has_dropped_text;
  return collected;
}

nb::dict describe(const TensorDescriptor& box) {
  auto all = [](const u64(&values)[TensorDescriptor::kRank]) { return std::to_array(values); };
  nb::dict fields;
  fields["active"] = box.active;
  fields["lds_address"] = box.lds_address;
  fields["global_address"] = box.global_address;
  fields["element_bytes"] = box.element_bytes;
  fields["tensor"] = all(box.tensor);
  fields["tile"] = all(box.tile);
  fields["stride"] = all(box.stride);
  fields["pad_interval"] = box.pad_interval;
  fields["pad_bytes"] = box.pad_bytes;
  fields["iterations"] = box.iterations;
  fields["gathered_rows"] = box.gathered_rows;
  return fields;
}

nb::dict describe(const Recorder& recorder) {
  nb::list steps, lines, descriptors;
  for (u64 wave = 0; wave < recorder.steps.size(); ++wave) {
    steps.append(as_bytes(recorder.steps[wave]));
    lines.append(as_bytes(recorder.lines[wave]));
  }
  for (const auto& [instruction, wave, box] : recorder.descriptors)
    descriptors.append(nb::make_tuple(instruction, wave, describe(box)));
  nb::dict fields;
  fields["steps"] = steps;
  fields["lines"] = lines;
  fields["descriptors"] = descriptors;
  fields["lds_uses"] = as_bytes(recorder.lds_uses);
  fields["addresses"] = as_bytes(recorder.addresses);
  fields["visits"] = recorder.visits;
  return fields;
}

nb::dict describe_wave(const Wave& wave, const RegisterTags& tags, int rows) {
  std::vector<Tag> flat;
  for (int reg = 0; reg < rows; ++reg)
    for (int byte = 0; byte < 4 * kLanes; ++byte)
      flat.push_back(tags.get({.kind = Operand::vector, .index = u16(reg)}, byte / 4, byte % 4));
  nb::dict fields;
  fields["held"] = wave.state == Wave::State::held;
  fields["instruction"] = wave.current;
  fields["barriers_passed"] = wave.barriers_passed;
  fields["exec"] = wave.exec();
  fields["vgpr"] = nb::bytes(wave.vgpr, rows * sizeof(Row));
  fields["sgpr"] = nb::bytes(wave.sgpr, kScalarRegisters * sizeof(u32));
  fields["tags"] = as_bytes(flat);
  return fields;
}

void describe_state(const Workgroup& group, const Monitor& monitor, nb::dict& fields) {
  std::vector<u8> in_flight(group.lds.size());
  for (u32 address = 0; address < in_flight.size(); ++address)
    in_flight[address] = monitor.ordering->in_flight(address);
  nb::list waves;
  for (const auto& wave : group.waves)
    waves.append(describe_wave(*wave, monitor.origins->registers[wave->id],
                               std::max(group.program->vector_registers, 1)));
  fields["waves"] = waves;
  fields["lds"] = as_bytes(group.lds);
  fields["lds_tags"] = as_bytes(monitor.origins->lds);
  fields["lds_writer"] = as_bytes(monitor.origins->lds_writer);
  fields["lds_in_flight"] = as_bytes(in_flight);
}

nb::dict replay(const Program& program, const nb::dict& fields, u64 workgroup,
                const nb::dict& wanted) {
  Dispatch dispatch = read_dispatch(program, fields);
  i64 cap = 0;
  take(wanted, "cap", cap);
  std::atomic<i64> allowance = cap;
  if (cap) dispatch.allowance = &allowance;
  RecorderOptions recording;
  bool state = false, nans = false;
  take(wanted, "nans", nans);
  take(wanted, "state", state);
  take(wanted, "trace", recording.trace);
  take(wanted, "lds_uses", recording.lds_uses);
  take(wanted, "descriptors", recording.descriptors);
  take(wanted, "addresses_of", recording.addresses_of);
  take(wanted, "stops", recording.stops);
  take(wanted, "stop_iteration", recording.stop_iteration);
  std::ranges::sort(recording.stops);

  Monitor monitor(program,
                  {.origins = state || recording.lds_uses, .nans = nans, .recorder = recording});
  Console console(dispatch.console);  // It outlasts the log, which writes to its memory.
  UndoLog undo;
  std::atomic<bool> stop = false;
  Exchange exchange;
  Runner runner(dispatch, &monitor, &undo, exchange, stop);
  const nb::bytes inputs = nb::cast<nb::bytes>(wanted["inputs"]);
  runner.sharing.replay({inputs.c_str(), inputs.size()});
  console.attach(runner.group);
  std::optional<LocatedFault> fault;
  auto work = [&] {
    try {
      for (runner.start(workgroup, 0); !runner.advance();)
        if (runner.is_stuck()) {
          if (recording.stops.empty()) throw runner.hang("");
          return;  // It waits for a wave that the probe holds.
        }
    } catch (const LocatedFault& located) {
      fault = located;
    }
  };
  interruptibly([&](const auto& interrupted) { run_on_threads(1, work, stop, interrupted); });

  nb::dict collected = describe(*monitor.recorder);
  collected["fault"] = describe(fault);
  collected["findings"] = describe(monitor.log);
  collected["summary"] = as_bytes(std::vector{summarize(runner.group)});
  if (state && !fault) describe_state(runner.group, monitor, collected);
  return collected;
}

}  // namespace

void bind_launches(nb::module_& module) {
  module.def("launch", launch);
  module.def("replay", replay);
}

}  // namespace emulator
