#include "monitor/global_ordering.hpp"

#include "sharing.hpp"

namespace emulator {
namespace {

constexpr u32 kWidestFlag = 8;

bool same_wave(GlobalMark a, GlobalMark b) {
  return a.workgroup == b.workgroup && a.wave == b.wave;
}

}  // namespace

// The part of an access that lies in one page, whose lock is held.
struct GlobalOrdering::Visit {
  const GlobalAccess& access;
  GlobalMark mark;
  const Release* release;
  ShadowPage& page;
  GlobalSpan span;
  u32 first, end;  // cells

  u64 offset_of(u32 cell) const { return u64{cell - first} << page.shift; }
};

void GlobalOrdering::start(const Workgroup& group) {
  workgroup_ = group.position + 1;
  arriving_ = opened_ = through_lds_ = {GroupProgress(group.waves.size())};
  loads_.assign(group.program->instructions.size(), {});
  first_loads_.clear();
  waves_.resize(group.waves.size());
  for (WaveState& wave : waves_) {
    wave.known = opened_;
    wave.in_flight.clear();
  }
}

void GlobalOrdering::learn(Knowledge& to, const Knowledge& from) {
  join(to.group, from.group);
  to.heard = releases_.joined(to.heard, from.heard);
  to.acquired = releases_.joined(to.acquired, from.acquired);
  to.has_stored |= from.has_stored;
}

// What the wave knows, its own waits included. A load counts as complete once it is issued.
GlobalOrdering::Knowledge& GlobalOrdering::settled(const Wave& wave) {
  auto& [known, in_flight] = waves_[wave.id];
  std::erase_if(in_flight, [&](const InFlight& one) {
    if (one.serial > wave.transfers.waited[int(one.queue)]) return false;
    for (u64 other = 0; other < one.flushes.size(); ++other)
      known.group[other].join({.flushed = one.flushes[other]});
    return true;
  });
  const auto store = std::ranges::find(in_flight, 0u, [](auto& one) { return one.flushes.size(); });
  known.group[wave.id].join(
      {u32(wave.steps), store == in_flight.end() ? u32(wave.steps) : store->step});
  return known;
}

void GlobalOrdering::issued(const Wave& wave, const Transfer& transfer) {
  const CachePolicy& policy = transfer.instruction->cache_policy;
  const Access access = transfer.definition().access;
  WaveState& state = waves_[wave.id];
  if (transfer.space == Transfer::Space::lds) {
    if (access != Access::atomic) return;
    arrive_at(through_lds_, wave);  // It may be a flag.
    return learn(state.known, through_lds_);
  }
  const bool reaches_device = policy.scope >= Scope::device;
  if (policy.invalidates && reaches_device) state.known.acquired = state.known.heard;
  if (policy.writes_back && reaches_device) {
    std::vector<u32> flushes;
    for (const Progress& other : settled(wave).group) flushes.push_back(other.complete);
    flushes[wave.id] = wave.steps;
    state.in_flight.push_back({transfer.queue, transfer.serial, u32(wave.steps), flushes});
  } else if (access == Access::write || access == Access::atomic ||
             access == Access::copy_from_lds) {
    if (state.in_flight.size() % 128 == 127) settled(wave);
    state.in_flight.push_back({transfer.queue, transfer.serial, u32(wave.steps)});
  }
}

void GlobalOrdering::arrived(const Wave& wave) { arrive_at(arriving_, wave); }

void GlobalOrdering::arrive_at(Knowledge& meeting, const Wave& wave) {
  learn(meeting, settled(wave));
  if (!wave.features().store_counter) meeting.group[wave.id].complete = wave.steps;
}

GlobalMark GlobalOrdering::mark_of(const GlobalAccess& access) const {
  const Instruction& instruction = *access.transfer.instruction;
  // Where every access has the workgroup's scope, a flag shows only by being one word.
  const bool is_one_word = access.spans.size() == 1 && access.spans[0].bytes <= kWidestFlag;
  const bool is_scoped = instruction.cache_policy.scope >= Scope::compute_unit &&
                         (!access.wave.features().unmarked_group_scope || is_one_word ||
                          instruction.cache_policy.scope > Scope::compute_unit);
  return {workgroup_,        u32(access.wave.id),           u32(access.wave.steps),
          instruction.index, access.is_atomic || is_scoped, access.is_coherent,
          access.writes};
}

// Sums of floats carry no message, and neither does a histogram that follows no store.
const Release* GlobalOrdering::release_of(const GlobalAccess& access, GlobalMark mark) {
  const Shape& shape = access.transfer.definition().shape;
  if (!mark.is_flag || shape.is_float || !shape.bytes || u32(shape.bytes) > kWidestFlag)
    return nullptr;
  const Knowledge& known = settled(access.wave);
  const bool is_scattered = access.spans.size() > 1 || access.spans[0].bytes > kWidestFlag;
  if (access.is_atomic && is_scattered && !known.has_stored && !known.heard) return nullptr;
  return releases_.add({{known.heard}, workgroup_, known.group});
}

ShadowPage& GlobalOrdering::page_at(const u8* host) {
  const u64 number = reinterpret_cast<uintptr_t>(host) >> ShadowPage::kBits;
  auto& [cached, page] = recent_pages_[number % recent_pages_.size()];
  if (cached != number) cached = number, page = &shadow_.page(number);
  return *page;
}

// Triton gives a tile that is smaller than its workgroup to several waves. All of them load it,
// one stores, and the others discard what they loaded. Each wave's first load shows that.
void GlobalOrdering::note_replication(const GlobalAccess& access) {
  const u32 instruction = access.transfer.instruction->index, wave = 1u << access.wave.id;
  Load& load = loads_[instruction];
  if (load.waves & wave) return;
  load.waves |= wave;
  const u64 key = scramble(scramble(access.spans.front().address) + instruction);
  load.is_replicated |= !first_loads_.insert(key).second;
}

void GlobalOrdering::accessing(const GlobalAccess& access) {
  if (access.spans.empty()) return;
  const GlobalMark mark = mark_of(access);
  const Release* const release = access.writes ? release_of(access, mark) : nullptr;
  waves_[mark.wave].known.has_stored |= !access.reads;
  if (!access.writes) note_replication(access);
  std::unique_lock<ShadowPage> held;
  for (GlobalSpan rest : access.spans) {
    if (!access.wave.group->memory->holding(rest.address).is_shared()) continue;
    while (rest.bytes) {
      ShadowPage& page = page_at(rest.host);
      if (held.mutex() != &page) {
        held = {};
        held = std::unique_lock(page);
      }
      const u32 start = reinterpret_cast<uintptr_t>(rest.host) % ShadowPage::kBytes;
      const u32 bytes = std::min(rest.bytes, ShadowPage::kBytes - start);
      if (const int shift = std::countr_zero(start | bytes); shift < page.shift)
        page.split_cells(shift);
      const GlobalSpan span{rest.address, rest.host, bytes, rest.data};
      const Visit visit{
          access, mark, release, page, span, start >> page.shift, (start + bytes) >> page.shift};
      access.writes ? write(visit) : read(visit);
      rest = {rest.address + bytes, rest.host + bytes, rest.bytes - bytes,
              rest.data ? rest.data + bytes : nullptr};
    }
  }
}

void GlobalOrdering::read(const Visit& visit) {
  ShadowPage& page = visit.page;
  const GlobalMark mark = visit.mark;
  for (u32 cell = visit.first; !page.writes.empty() && cell < visit.end; ++cell) {
    const GlobalMark write = page.writes[cell];
    if (!write) continue;
    visit.access.wave.group->sharing->depends_on_others |= write.workgroup != workgroup_;
    if (!write.is_repeat && !same_wave(write, mark)) check(visit, write, cell);
    hear(visit, cell);
  }
  GlobalMark* const newest = page.whole(page.reads[0]);
  for (u32 cell = visit.first; cell < visit.end; ++cell) {
    if (newest[cell] && !same_wave(newest[cell], mark)) {
      GlobalMark& older = page.whole(page.reads[1])[cell];
      const bool is_new_group = newest[cell].workgroup != workgroup_;
      const bool holds_two_groups = older && older.workgroup != newest[cell].workgroup;
      // Any two workgroups' marks will do, and an input's then stay still in the host's caches.
      if (is_new_group && holds_two_groups && page.writes.empty()) continue;
      if (is_new_group || !holds_two_groups) older = newest[cell];
    }
    newest[cell] = mark;
  }
}

void GlobalOrdering::write(const Visit& visit) {
  ShadowPage& page = visit.page;
  const GlobalSpan& span = visit.span;
  GlobalMark* const writes = page.whole(page.writes);
  if (visit.release) page.whole(page.releases);
  for (u32 cell = visit.first; cell < visit.end; ++cell) {
    const u64 offset = visit.offset_of(cell);
    GlobalMark mark = visit.mark;
    const bool is_same =
        span.data && !std::memcmp(span.host + offset, span.data + offset, 1 << page.shift);
    // No order of a store that changes nothing can be told from another.
    mark.is_repeat = is_same && !(same_wave(writes[cell], mark) && !writes[cell].is_repeat);
    if (!is_same) {
      if (writes[cell] && !same_wave(writes[cell], mark)) check(visit, writes[cell], cell);
      for (const auto& reads : page.reads)
        if (!reads.empty() && reads[cell] && !same_wave(reads[cell], mark))
          check(visit, reads[cell], cell);
    }
    if (!page.releases.empty()) {
      const Release*& release = page.releases[cell];
      if (visit.access.is_atomic && visit.access.returns_value()) hear(visit, cell);
      release = releases_.joined(visit.release, visit.access.is_atomic ? release : nullptr);
    }
    // Atomics do not race with each other, so the store that they started from must be kept.
    if (mark.is_flag && writes[cell] && !writes[cell].is_flag && !writes[cell].is_repeat)
      page.whole(page.reads[1])[cell] = writes[cell];
    writes[cell] = mark;
  }
  // Another thread that compares its store with these bytes must find the new ones.
  if (span.data && visit.access.transfer.space != Transfer::Space::copy)
    std::memcpy(span.host, span.data, span.bytes);
}

void GlobalOrdering::hear(const Visit& visit, u32 cell) {
  const ShadowPage& page = visit.page;
  const Release* const release = page.releases.empty() ? nullptr : page.releases[cell];
  if (!release || !visit.mark.is_flag) return;
  const GlobalMark write = page.writes[cell];
  if (write.workgroup != workgroup_ && !(write.is_coherent && visit.mark.is_coherent)) return;
  Knowledge& known = waves_[visit.mark.wave].known;
  known.heard = releases_.joined(known.heard, release);
  // A wave that hears from its own workgroup can write those stores back for it.
  const Release* const last = release->workgroup ? release : release->earlier[0];
  if (last->workgroup != workgroup_) return;
  join(known.group, last->progress);
  if (!visit.access.wave.features().store_counter)
    known.group[write.wave].join({.complete = last->progress[write.wave].issued});
}

void GlobalOrdering::check(const Visit& visit, GlobalMark earlier, u32 cell) {
  const std::optional<Hazard> hazard = judge(visit, earlier);
  if (!hazard) return;
  const GlobalMark later = visit.mark;
  const GlobalMark load = earlier.writes ? later : earlier;
  if (hazard == Hazard::global_no_barrier && !load.writes && loads_[load.instruction].is_replicated)
    return;
  log_.add({.hazard = *hazard,
            .first = {earlier.instruction, int(earlier.wave), earlier.step},
            .second = {later.instruction, int(later.wave), later.step},
            .first_position = earlier.workgroup - 1})
      .cover(visit.span.address + visit.offset_of(cell), 1 << visit.page.shift);
}

std::optional<Hazard> GlobalOrdering::judge(const Visit& visit, GlobalMark earlier) {
  const GlobalMark later = visit.mark;
  const Knowledge& known = waves_[later.wave].known;
  const bool is_near = earlier.workgroup == workgroup_;
  if (is_near ? earlier.is_flag && later.is_flag : earlier.is_coherent && later.is_coherent)
    return {};
  auto has_heard = [&](u32 Progress::* level) {
    return (is_near && earlier.step < known.group[earlier.wave].*level) ||
           heard_.covers(known.heard, earlier.workgroup, earlier.wave, level, earlier.step);
  };
  if (!has_heard(&Progress::issued)) {
    if (is_near) return Hazard::global_no_barrier;
    return earlier.is_flag && later.is_flag ? Hazard::global_narrow : Hazard::global_unordered;
  }
  if (!earlier.writes) return {};
  if (is_near) {
    const bool needs_wait = visit.access.wave.features().store_counter;
    if (needs_wait && !has_heard(&Progress::complete)) return Hazard::global_unwaited;
    return {};
  }
  const auto level = earlier.is_coherent ? &Progress::complete : &Progress::flushed;
  if (!has_heard(level)) return Hazard::global_unreleased;
  if (!visit.access.reads || later.is_coherent ||
      acquired_.covers(known.acquired, earlier.workgroup, earlier.wave, level, earlier.step))
    return {};
  return Hazard::global_unacquired;
}

}  // namespace emulator
