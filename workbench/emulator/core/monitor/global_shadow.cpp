#include "monitor/global_shadow.hpp"

#include <algorithm>
#include <thread>

namespace emulator {

void ShadowPage::lock() {
  for (int tries = 0; is_held_.exchange(true, std::memory_order_acquire); ++tries)
    if (tries > 256) std::this_thread::yield();
}

void ShadowPage::split_cells(int finer_shift) {
  auto split = [finer = shift - finer_shift](auto& plane) {
    plane.resize(plane.size() << finer);
    for (u64 cell = plane.size(); cell--;) plane[cell] = plane[cell >> finer];
  };
  split(writes), split(reads[0]), split(reads[1]), split(releases);
  shift = finer_shift;
}

ShadowPage& GlobalShadow::page(u64 number) {
  const std::lock_guard lock(mutex_);
  return pages_[number];
}

std::vector<Touch> GlobalShadow::footprint() const {
  std::vector<u64> numbers;
  for (const auto& [number, page] : pages_) numbers.push_back(number);
  std::ranges::sort(numbers);
  std::vector<Touch> touches;
  for (const u64 number : numbers) {
    const ShadowPage& page = pages_.at(number);
    for (u32 cell = 0; cell < ShadowPage::kBytes >> page.shift; ++cell) {
      const bool writes = !page.writes.empty() && page.writes[cell] && !page.writes[cell].is_repeat;
      if (!writes && (page.reads[0].empty() || !page.reads[0][cell])) continue;
      const GlobalMark mark = writes ? page.writes[cell] : page.reads[0][cell];
      const Touch touch{number << ShadowPage::kBits | cell << page.shift, u64{1} << page.shift,
                        mark.instruction, writes, u16(mark.is_coherent)};
      Touch* const last = touches.empty() ? nullptr : &touches.back();
      if (last && last->host + last->bytes == touch.host && last->writes == touch.writes &&
          last->instruction == touch.instruction)
        last->bytes += touch.bytes;
      else
        touches.push_back(touch);
    }
  }
  return touches;
}

}  // namespace emulator
