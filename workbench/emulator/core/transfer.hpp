// Memory operations between their issue and the moment when their data lands.
#pragma once

#include <memory>

#include "program.hpp"

namespace emulator {

// A stretch of a copy between LDS and global memory. Bytes past `valid` are out of range.
struct Run {
  u32 lds = 0, bytes = 0, valid = 0;
  u64 address = 0;
  u8* host = nullptr;
};

struct Transfer {
  // `result` carries values that were computed at issue.
  enum class Space : u8 { none, lds, global, copy, scalar, result };

  const Instruction* instruction = nullptr;
  Space space = Space::none;
  Queue queue = Queue::none;
  LaneMask exec = 0;
  u32 serial = 0;  // its place in the queue, from 1

  Row lds_address[2];
  u64 address[kLanes];  // global, or in the private aperture
  u8 valid[kLanes];     // bytes of each lane that passed the range check
  Row data[4];
  std::vector<Run> runs;
  std::vector<u64> tags;  // the monitor's note of where the data came from

  const Definition& definition() const { return *instruction->definition; }

  // Visits (address, bytes) like for_each_lds_span, but joins a copy's adjacent runs.
  template <class Visit>
  void for_each_lds_extent(Visit visit) const {
    if (space != Space::copy)
      return for_each_lds_span([&](int, int, u64 address, u64 bytes) { visit(address, bytes); });
    for (auto run = runs.begin(); run != runs.end();) {
      const u64 start = run->lds;
      u64 end = start;
      for (; run != runs.end() && run->lds == end; ++run) end += run->bytes;
      visit(start, end - start);
    }
  }

  // Visits (lane, piece, address, bytes) for all of LDS that it touches.
  template <class Visit>
  void for_each_lds_span(Visit visit) const {
    if (space == Space::copy)
      for (const Run& run : runs) visit(0, 0, run.lds, run.bytes);
    if (space != Space::lds) return;
    const Shape& shape = definition().shape;
    for (int piece = 0; piece < shape.pieces; ++piece)
      for_each_lane(exec,
                    [&](int lane) { visit(lane, piece, lds_address[piece][lane], shape.bytes); });
  }
};

class TransferQueues {
 public:
  u32 issued[kQueues] = {};
  u32 waited[kQueues] = {};  // those that the wave knows to be complete

  void reset();
  Transfer& begin(Wave& wave, const Instruction& instruction, Transfer::Space space);
  void issue(Wave& wave);
  void wait(Wave& wave, Queue queue, u32 outstanding);
  // Lands the oldest pending transfer, if any, before the wave has waited for it.
  void land_oldest(Wave& wave, Queue queue);

 private:
  std::unique_ptr<Transfer> building_;
  std::deque<std::unique_ptr<Transfer>> pending_[kQueues];
  std::vector<std::unique_ptr<Transfer>> spare_;
};

// Takes a store's or an atomic's register operands.
void capture_data(const Wave& wave, Transfer& transfer);
// The host address of each lane's valid bytes, or null where it has none. Faults on a wild one.
void resolve_lanes(Wave& wave, const Transfer& transfer, bool writing, u8** host);
// Performs a global or scratch access; a load's result waits in the transfer.
void access_global(Wave& wave, Transfer& transfer);
void land(Wave& wave, Transfer& transfer);

}  // namespace emulator
