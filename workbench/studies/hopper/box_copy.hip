// Brings one tile into shared memory with COPIER, and stops at a probe point.
#include "attention/tile_queue.hpp"
#include "probe.hpp"

using namespace wb;

WB_KERNEL(arch::kGroupThreads, 1)
land_tile(const __grid_constant__ arch::TensorMap map, const TensorArgument tensor, int rows,
          int cols WB_DUMP_PARAMETER) {
  WB_DUMP_BEGIN();
  using Queue = TileQueue<PanelLayout<BFloat16, ROWS, COLS>, 1, COPIER>;
  const u32 lds = arch::allocate_lds<Queue::kBytes + Queue::kBarrierBytes>();
  // Zeros outside the tensor must come from the copy.
  for (u32 at = 4 * arch::thread_id(); at < Queue::kBytes; at += 4 * arch::kGroupThreads)
    arch::lds_write<1>(lds + at, {~0u});
  Queue producer{lds, lds + Queue::kBytes};
  const Queue consumer = producer;
  if (arch::thread_id() == 0) producer.initialise(1);
  arch::publish_to_engines();
  arch::sync();
  if (arch::thread_id() < COPIER::kLanes) producer.issue({map, tensor, 0, 0, rows, cols}, 0);
  consumer.await();
  WB_PROBE("landed");
}
