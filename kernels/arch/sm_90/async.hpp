// What only sm_90 has: box copies (TMA), barriers in shared memory that count arrivals and bytes,
// and warpgroups of four waves that trade registers. See the PTX ISA, "Asynchronous copy" and
// "mbarrier".
#pragma once

#include "arch/sm_90/core.hpp"

namespace wb::arch {

constexpr int kGroupWaves = 4, kGroupThreads = kGroupWaves * kWaveSize;

// Made by cuTensorMapEncodeTiled. It must be read in place, in a __grid_constant__ argument.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

// A phase ends when all arrivals, and all bytes that they announced, have come.
struct PhaseBarrier {
  static constexpr int kBytes = 8;
  u32 address;

  WB_DEVICE void initialise(u32 arrivals) const {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }
  WB_DEVICE void arrive(bool condition = true) const {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared.b64 _, [%0]; }" ::"r"(
            address),
        "r"(u32(condition))
        : "memory");
  }
  WB_DEVICE void arrive_expecting(u32 bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }
  // The phase also waits for this lane's earlier copy_to_lds.
  WB_DEVICE void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(address) : "memory");
    arrive();
  }
  // For the end of the phase with this parity. A new barrier counts as having ended phase 1.
  WB_DEVICE void wait(u32 parity) const {
    asm volatile(
        "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared.b64 ended, [%0], %1;"
        "  @!ended bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

// Orders a lane's accesses to shared memory before those of the copy engine or the tensor cores.
WB_DEVICE void publish_to_engines() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

WB_DEVICE void prefetch(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// One lane copies a box of a [batch][head][row][col] tensor. Outside the tensor it gets zeros.
WB_DEVICE void copy_box(u32 lds, const TensorMap& map, u32 batch, u32 head, Position corner,
                        PhaseBarrier landed) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(lds),
      "l"(&map), "r"(corner.col), "r"(corner.row), "r"(head), "r"(batch), "r"(landed.address)
      : "memory");
}

// Brings the same box as far as L2.
WB_DEVICE void prefetch_box(const TensorMap& map, u32 batch, u32 head, Position corner) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map),
               "r"(corner.col), "r"(corner.row), "r"(head), "r"(batch)
               : "memory");
}

// Barriers 1 to 15, for a part of the workgroup. Those who only arrive do not wait.
WB_DEVICE void sync_with(u32 barrier, u32 threads) {
  asm volatile("barrier.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
WB_DEVICE void arrive_at(u32 barrier, u32 threads) {
  asm volatile("barrier.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

template <int kRegisters>
WB_DEVICE void shrink_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
WB_DEVICE void grow_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

WB_DEVICE u32 grid_size() {
  u32 size;
  asm("mov.u32 %0, %%nctaid.x;" : "=r"(size));
  return size;
}
// Returns the counter and adds one to it; after `last` it goes back to zero.
WB_DEVICE u32 take_ticket(u32* counter, u32 last) {
  u32 ticket;
  asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(ticket)
               : "l"(counter), "r"(last));
  return ticket;
}

}  // namespace wb::arch
