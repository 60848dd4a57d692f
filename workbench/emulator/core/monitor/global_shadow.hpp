// Who last touched each byte of global memory. It is kept by host address, so aliases meet.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "lanes.hpp"

namespace emulator {

struct Release;

struct GlobalMark {
  u32 workgroup : 27 = 0;  // its place in the launch, from 1; 0 where there was no access
  u32 wave : 5 = 0;
  u32 step = 0;
  u32 instruction : 24 = 0;
  u32 is_flag : 1 = 0;      // waves of one workgroup may race with it: atomic or volatile
  u32 is_coherent : 1 = 0;  // and so may any workgroups
  u32 writes : 1 = 0;
  u32 is_repeat : 1 = 0;  // a store of the value that was there already

  explicit operator bool() const { return workgroup; }
};

// Cells are as wide as every access to the page so far allows. Each plane is made on first use.
struct ShadowPage {
  static constexpr int kBits = 12;
  static constexpr u32 kBytes = 1 << kBits;

  void lock();
  void unlock() { is_held_.store(false, std::memory_order_release); }
  void split_cells(int finer_shift);

  template <class T>
  T* whole(std::vector<T>& plane) {
    if (plane.empty()) plane.resize(kBytes >> shift);
    return plane.data();
  }

  int shift = 6;
  std::vector<GlobalMark> writes;
  std::vector<GlobalMark> reads[2];      // of two waves, from two workgroups if any; or a store
  std::vector<const Release*> releases;  // what a wave learns by loading the cell

 private:
  std::atomic<bool> is_held_ = false;
};

// A stretch of host memory that one instruction was the last to write, or to read.
struct Touch {
  u64 host, bytes;
  u32 instruction;
  u16 writes, is_coherent;
};

class GlobalShadow {
 public:
  ShadowPage& page(u64 number);
  // What a launch on another stream could race with.
  std::vector<Touch> footprint() const;

 private:
  std::mutex mutex_;
  std::unordered_map<u64, ShadowPage> pages_;
};

}  // namespace emulator
