#include "wave.hpp"

#include "monitor/monitor.hpp"

namespace emulator {

void Wave::set_mode(u32 mode) {
  if (mode & 0xf)
    throw Fault("the emulator rounds only to nearest even, and MODE asks for another rounding");
  sgpr[kMode] = mode;
  flush_f32 = (mode >> 4 & 3) == 0;
}

void Workgroup::open_barrier() {
  bool any_arrived = false;
  for (const auto& wave : waves) {
    if (wave->state == Wave::State::ended) continue;
    if (wave->signals <= barriers_opened) return;
    any_arrived = true;
  }
  if (!any_arrived) return;
  ++barriers_opened;
  if (monitor) monitor->barrier_opened();
}

void Workgroup::note_store(u8* host, u64 address, const u8* data, u64 bytes) {
  if (undo) undo->save(host, bytes);
  if (!monitor) return;
  for (u64 start = 0; start < bytes; start += 4) {
    u32 word = 0;
    std::memcpy(&word, data + start, std::min<u64>(4, bytes - start));
    output_hash += scramble((address + start) * 31 + (u64{word} << 17));
  }
}

}  // namespace emulator
