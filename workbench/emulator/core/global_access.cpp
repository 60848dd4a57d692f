#include "global_access.hpp"

#include "monitor/monitor.hpp"
#include "sharing.hpp"

namespace emulator {
namespace {

// Launches in several host threads can share memory too.
std::mutex between_workgroups;

// A wave has one access under way at a time, and a host thread runs one wave at a time.
thread_local std::vector<GlobalSpan> gathered;
thread_local u8 stored[kLanes * sizeof(u32) * 4];

void add_span(const GlobalSpan& span) {
  GlobalSpan* const last = gathered.empty() ? nullptr : &gathered.back();
  if (last && last->address + last->bytes == span.address &&
      last->host + last->bytes == span.host &&
      (!span.data || last->data + last->bytes == span.data))
    last->bytes += span.bytes;
  else if (last && last->address == span.address && last->bytes == span.bytes)
    *last = span;
  else
    gathered.push_back(span);
}

}  // namespace

GlobalAccess::GlobalAccess(Wave& wave, const Transfer& transfer, u8* const* hosts)
    : wave(wave), transfer(transfer) {
  Workgroup& group = *wave.group;
  const Access access = transfer.definition().access;
  is_atomic = access == Access::atomic;
  reads = access != Access::write && access != Access::copy_from_lds;
  writes = !reads || is_atomic;
  is_coherent = transfer.instruction->cache_policy.scope >= Scope::device;
  if (is_coherent || is_atomic) lock_ = std::unique_lock(between_workgroups);

  if (lock_ || group.monitor) gather(hosts);
  group.sharing->before(*this);
  watch();
  if (group.monitor) group.monitor->accessing(*this);
  group.sharing->after_checks(*this);
}

void GlobalAccess::gather(u8* const* hosts) {
  gathered.clear();
  const std::vector<u8>& lds = wave.group->lds;
  for (const Run& run : transfer.runs) {
    const bool has_data = writes && u64{run.lds} + run.valid <= lds.size();
    if (run.valid) add_span({run.address, run.host, run.valid, has_data ? &lds[run.lds] : nullptr});
  }
  const int lanes = !hosts ? 0 : transfer.space == Transfer::Space::scalar ? 1 : wave.size;
  u8* data = stored;
  for (int lane = 0; lane < lanes; ++lane) {
    if (!hosts[lane] || is_private(transfer.address[lane])) continue;
    const u32 bytes = transfer.valid[lane];
    add_span({transfer.address[lane], hosts[lane], bytes, reads ? nullptr : data});
    if (reads) continue;
    for (u32 dword = 0; 4 * dword < bytes; ++dword)
      std::memcpy(data + 4 * dword, &transfer.data[dword].lane[lane], 4);
    data += bytes;
  }
  spans = gathered;
}

// Tells the wave's polling of this access, and makes a wave that only waits give way.
void GlobalAccess::watch() {
  const bool can_wait = reads && returns_value() && transfer.space != Transfer::Space::copy;
  const u64 key = scramble(wave.group->last_address + transfer.instruction->index);
  const bool is_waiting = lock_ && can_wait && !spans.empty()
                              ? wave.polling.note_coherent(key, spans)
                              : wave.polling.note(key, can_wait);
  wave.group->stores += !returns_value();
  if (is_waiting) wave.state = Wave::State::polling;
}

}  // namespace emulator
