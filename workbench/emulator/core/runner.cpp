#include "runner.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include "global_access.hpp"

namespace emulator {
namespace {

// What a kernel finds where it has written nothing: a NaN in f32, f16, bf16 and OCP fp8.
constexpr u8 kPoison = 0xff;
constexpr u64 kSliceLength = 1 << 14;

double seconds_on(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

}  // namespace

void Watchdog::check(u64 last_address, double patience, std::atomic<u64>& advances, bool waits) {
  constexpr u64 kSlicesBetweenLooks = 64, kMostRemembered = 1 << 22;
  if (!slices_) seen_.clear();
  if (slices_++ % kSlicesBetweenLooks || patience <= 0) return;
  const bool is_new = seen_.size() < kMostRemembered && seen_.insert(last_address >> 16).second;
  const Moment now{seconds_on(CLOCK_MONOTONIC), seconds_on(CLOCK_THREAD_CPUTIME_ID)};
  // A busy machine should not stretch the wait much, nor a paused process use it up.
  const u64 before = std::exchange(advances_seen_, advances += is_new);
  if (is_new || (waits && before != advances_seen_))
    last_progress_ = now;
  else if (now.wall - last_progress_.wall > patience && now.cpu - last_progress_.cpu > patience / 3)
    throw Fault("the workgroup seems to loop for ever: it has reached no new memory for " +
                std::to_string(int(patience)) + " s (WORKBENCH_PATIENCE sets that limit)");
}

Runner::Runner(const Dispatch& dispatch, Monitor* monitor, UndoLog* undo, Exchange& exchange,
               const std::atomic<bool>& stop)
    : sharing(exchange),
      counts(dispatch.program->instructions.size()),
      dispatch_(dispatch),
      stop_(stop),
      memory_(dispatch.memory) {
  group.program = dispatch.program;
  group.memory = &memory_;
  group.monitor = monitor;
  group.undo = undo;
  group.sharing = &sharing;
  group.landing = dispatch.landing;
  group.code_base = dispatch.code_base;
  group.scratch_bytes = dispatch.scratch_bytes;
  const u32 lanes = dispatch.block[0] * dispatch.block[1] * dispatch.block[2];
  for (u32 first = 0; first < lanes; first += dispatch.program->wave_size) {
    Wave& wave = *group.waves.emplace_back(std::make_unique_for_overwrite<Wave>());
    wave.group = &group;
    wave.id = group.waves.size() - 1;
    wave.size = dispatch.program->wave_size;
  }
}

void Runner::start_wave(Wave& wave) {
  const auto& [grid, block] = std::tie(dispatch_.grid, dispatch_.block);
  std::memset(wave.vgpr, kPoison, sizeof(Row) * dispatch_.program->vector_registers);
  std::fill_n(wave.sgpr, kScalarRegisters, 0);
  std::fill_n(wave.sgpr, kTtmp, ~0u);
  std::ranges::copy(dispatch_.user_sgprs, wave.sgpr);
  wave.scratch.assign(u64{dispatch_.scratch_bytes} * wave.size, kPoison);

  const u32 id[] = {u32(group.index % grid[0]), u32(group.index / grid[0] % grid[1]),
                    u32(group.index / grid[0] / grid[1])};
  for (int axis = 0; axis < 3; ++axis)
    if (dispatch_.id_sgprs[axis] >= 0) wave.sgpr[dispatch_.id_sgprs[axis]] = id[axis];
  if (dispatch_.program->features.ids_in_trap_registers) {
    wave.sgpr[kTtmp + 7] = id[2] << 16 | id[1];
    wave.sgpr[kTtmp + 8] = 1 << 30 | wave.id << 25;
    wave.sgpr[kTtmp + 9] = id[0];
  }
  const u32 first = wave.id * wave.size;
  for (int lane = 0; lane < wave.size; ++lane) {
    const u32 item = first + lane;
    const u32 packed =
        item % block[0] | item / block[0] % block[1] << 10 | item / block[0] / block[1] << 20;
    wave.vgpr[0][lane] = packed & low_bits(10 * dispatch_.id_dimensions);
  }
  wave.set_pair(kExec, low_bits(block[0] * block[1] * block[2] - first) & wave.all_lanes());
  wave.set_pair(kSharedBase, kSharedAperture);
  wave.set_pair(kPrivateBase, kPrivateAperture);

  wave.state = Wave::State::running;
  wave.next = wave.current = dispatch_.entry;
  wave.steps = wave.steps_at_barrier = wave.signals = wave.barriers_passed = 0;
  wave.transfers.reset();
  wave.polling.reset();
  wave.set_mode(dispatch_.mode);
}

bool Runner::can_run(Wave& wave) {
  if (wave.state == Wave::State::at_barrier && group.barriers_opened > wave.barriers_passed) {
    ++wave.barriers_passed;
    wave.steps_at_barrier = wave.steps;
    wave.state = Wave::State::running;
    if (group.monitor) group.monitor->barrier_passed(wave);
  }
  return wave.state == Wave::State::running || wave.state == Wave::State::copying;
}

// The early schedule. A copy to LDS lands once the other waves have come as far since their last
// barrier: on hardware it takes hundreds of cycles, and tuned kernels count on that.
Wave* Runner::furthest_behind() {
  auto progress = [](const Wave& wave) { return wave.steps - wave.steps_at_barrier; };
  Wave* chosen = nullptr;
  for (const auto& wave : group.waves)
    if (can_run(*wave) && (!chosen || progress(*wave) < progress(*chosen))) chosen = wave.get();
  if (chosen && std::exchange(chosen->state, Wave::State::running) == Wave::State::copying)
    for (int queue = 0; queue < kQueues; ++queue)
      chosen->transfers.land_oldest(*chosen, Queue(queue));
  return chosen;
}

// Late runs the highest wave that can run, until it blocks. A wave that has used up its slice
// gives way to the next, so that waves can wait for each other in a loop.
Wave* Runner::choose_wave(int after) {
  if (dispatch_.landing == Landing::early) return furthest_behind();
  const int count = group.waves.size();
  const bool seeded = dispatch_.landing == Landing::seeded;
  const int direction = seeded ? 1 : count - 1;
  const int first = seeded ? random() % count : std::max(after, 0) + direction;
  for (int tried = 0; tried < count; ++tried)
    if (Wave& wave = *group.waves[(first + tried * direction) % count]; can_run(wave)) return &wave;
  return nullptr;
}

// One draw a statement, or the compiler would choose their order, and so the schedule.
u64 Runner::random_length() {
  const u64 draw = random();
  return 1 + draw % (u64{4} << random() % 9);
}

void Runner::land_some(bool everything) {
  for (const auto& wave : group.waves)
    for (int queue = 0; queue < kQueues; ++queue)
      for (u64 count = everything ? 64 : random() % 4 ? 0 : random() % 8; count; --count)
        wave->transfers.land_oldest(*wave, Queue(queue));
}

template <bool kWatched>
void Runner::run_slice(Wave& wave, u64 length) {
  const Instruction* const instructions = dispatch_.program->instructions.data();
  u64* const executions = counts.data();
  for (; length && wave.state == Wave::State::running; --length) {
    const Instruction& instruction = instructions[wave.current = wave.next];
    if (kWatched && !group.monitor->before(wave, instruction)) {
      wave.state = Wave::State::held;
      return;
    }
    ++executions[wave.next++];
    instruction.execute(wave, instruction);
    ++wave.steps;
  }
}

void Runner::start(u64 workgroup, u64 position) {
  group.index = workgroup;
  group.position = position;
  group.lds.assign(dispatch_.lds_allocated, kPoison);
  group.barriers_opened = 0;
  group.path_hash = group.output_hash = group.access_hash = group.last_address = fingerprint_ = 0;
  random_state_ = scramble(scramble(dispatch_.seed) + workgroup);
  watchdog_.start();
  sharing.start(group.monitor && !group.undo);
  try {
    for (const auto& each : group.waves) start_wave(*each);
  } catch (const Fault& fault) {
    throw LocatedFault{fault.what(), workgroup, 0, dispatch_.entry};
  }
  const int given_scalars =
      std::max<int>(dispatch_.user_sgprs.size(), std::ranges::max(dispatch_.id_sgprs) + 1);
  if (group.monitor) group.monitor->start(group, dispatch_.lds_declared, given_scalars);
}

bool Runner::advance() {
  const bool seeded = dispatch_.landing == Landing::seeded;
  const bool watched = group.monitor && group.monitor->watches_instructions();
  for (const auto& each : group.waves)
    if (each->state == Wave::State::polling) each->state = Wave::State::running;
  const Wave* located = group.waves.front().get();
  try {
    // The others run on while a wave polls, but not for long: they may be waiting for it.
    u64 since_polling = 0;
    for (int after = -1;
         Wave* wave = since_polling < kSliceLength ? choose_wave(after) : nullptr;) {
      located = wave;
      const u64 length = seeded ? random_length() : kSliceLength, before = wave->steps;
      watched ? run_slice<true>(*wave, length) : run_slice<false>(*wave, length);
      if (dispatch_.allowance && (*dispatch_.allowance -= wave->steps - before) < 0)
        throw Fault("the launch is over its cap");
      since_polling += since_polling ? wave->steps - before : wave->state == Wave::State::polling;
      after = wave->state == Wave::State::running ? wave->id : -1;
      if (seeded || (after >= 0 && dispatch_.landing == Landing::late)) land_some(!seeded);
      if (stop_.load(std::memory_order_relaxed)) return true;
      watchdog_.check(group.last_address, dispatch_.patience, sharing.exchange.advances,
                      fingerprint_);
    }
    if (since_polling) return note_waiting(), false;
    located = find_wave(Wave::State::at_barrier);
    if (located && !find_wave(Wave::State::held))
      throw Fault("deadlock: the wave waits at a barrier that not every wave has signalled");
  } catch (const Fault& fault) {
    throw LocatedFault{fault.what(), group.index, located->id, located->current};
  }
  ++sharing.exchange.advances;
  return true;
}

const Wave* Runner::find_wave(Wave::State state) const {
  const auto found = std::ranges::find(group.waves, state, [](auto& wave) { return wave->state; });
  return found == group.waves.end() ? nullptr : found->get();
}

void Runner::note_waiting() {
  // Otherwise a wave that another waits for could keep a store to LDS back for ever.
  if (dispatch_.landing != Landing::early) land_some(true);
  u64 hash = hash_of(group.lds.data(), group.lds.size()) + group.stores;
  bool is_known = true;
  for (const auto& wave : group.waves) {
    hash = scramble(hash + hash_of(wave->vgpr, sizeof(Row) * group.program->vector_registers));
    hash = scramble(hash + hash_of(wave->sgpr, sizeof(u32) * kScalarRegisters) + wave->next);
    const bool is_polling = wave->state == Wave::State::polling;
    is_known &= is_polling ? wave->polling.is_watching() && !sharing.has_inputs_to_come(wave->id)
                           : !can_run(*wave);
  }
  is_stuck_ = std::exchange(fingerprint_, hash | 1) == (hash | 1) && is_known;
}

bool Runner::has_news() const {
  return std::ranges::any_of(group.waves, [](const auto& wave) {
    return wave->state == Wave::State::polling
               ? wave->polling.has_news()
               : wave->state == Wave::State::running || wave->state == Wave::State::copying;
  });
}

LocatedFault Runner::hang(const std::string& reason) const {
  const Wave& wave = *find_wave(Wave::State::polling);
  return {
      "the kernel would loop for ever and hang the GPU, waiting for memory to change: " + reason,
      group.index, wave.id, wave.current, true};
}

}  // namespace emulator
