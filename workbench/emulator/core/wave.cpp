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

}  // namespace emulator
