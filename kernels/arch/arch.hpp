// Picks the target's header. Each one defines, in wb::arch:
//
//   kWaveSize, thread_id(), wave_id(), lane_id(), block_id(axis), any_lane(), Vector<T, N>
//   exp2, log2, reciprocal, maximum, fma, pack, to_float, low_halves, high_halves
//   GlobalSpan, load, store, load_short, store_short, load_uniform
//       A span is a 64-bit base and a byte count. Outside it loads give 0 and stores vanish.
//   allocate_lds, lds_read, lds_write       LDS addresses are 32-bit byte addresses.
//   sync()                                  This wave's LDS accesses finish, then a barrier.
//   sync_wave()                             One wave's lanes see each other's LDS writes.
//   keep_order()                            Matrix ops and LDS reads do not move across it.
//   keep_all_order()                        Nothing moves across it.
//   set_priority<N>()                       Of two ready waves, the one with the higher N issues.
//   Mma<Element, Size>                      The matrix op; see below.
//
// and, where the target copies from memory straight into LDS:
//
//   kCopyBytes, copy_to_lds, commit_copies, copy_wait_units, wait_for_copies_and_sync
//   kSpreadsCopies                          Whether copies are best issued between matrix ops.
//
// and, where one instruction copies a whole box:
//
//   Box, BoxPadding, copy_box_to_lds, wait_for_boxes_and_sync
//
// Mma computes accumulator[row][col] += sum over k of rows[row][k] * cols[col][k]. Rows are
// queries. Each target orients the hardware's operands so that a row stays in the same few lanes
// and so that accumulator elements, packed in order, are the next product's row operand.
//
//   kRows, kCols, kDepth, Operand, Accumulator, multiply(rows, cols, accumulator)
//   OperandLayout, AccumulatorLayout        Distributions: element e of a lane is at
//                                           of_lane(lane) + of_element(e); kRun are adjacent.
//   kRowsPerLane, row_slot(e)               Which of the lane's rows an accumulator element is in.
//   across_row(x, op)                       Reduces over the lanes that share a row.
//   chained_depth(col)                      The depth at which an accumulator column lands.
//   read(address_of)                        An operand from an LDS tile [row or col][depth].
//   read_transposed(address_of)             A column operand from a tile [depth][col], with its
//                                           depth in the order of a packed accumulator.
//   read_transposed_in_order(address_of)    The same for fp8, with its depth in plain order.
//   to_plain_order<Relayout>(operand)       Moves packed fp8 between lanes, to go with that read.
//   Wide                                    An op with the same accumulator and 16-byte operands.
//   pack_weights(low, high)                 Optional: a cheaper pack, for softmax weights.
//
// address_of(lane, step) gives the LDS address of a lane's own position plus a constant one.
#pragma once

#if defined(__gfx942__)
#include "arch/gfx942.hpp"
#elif defined(__gfx950__)
#include "arch/gfx950.hpp"
#elif defined(__gfx1250__)
#include "arch/gfx1250.hpp"
#elif defined(__CUDA_ARCH__)
#include "arch/sm_90/core.hpp"
#include "arch/sm_90/fp8.hpp"
#else
#error "kernels/arch has no header for this target"
#endif
