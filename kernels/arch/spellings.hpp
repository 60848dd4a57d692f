// Assembly that the probes need, as each generation spells it. They run in users' kernels, which
// include no target's header.
#pragma once

#ifdef __GFX9__
#define WB_READ_LDS_NOW "ds_read_b32 %0, %1\n\ts_waitcnt lgkmcnt(0)"
#define WB_DRAIN_AND_SYNC "s_waitcnt vmcnt(0) lgkmcnt(0)\n\ts_barrier"
#elif defined(__gfx1250__)
#define WB_READ_LDS_NOW "ds_load_b32 %0, %1\n\ts_wait_dscnt 0"
#define WB_DRAIN_AND_SYNC                                                                      \
  "s_wait_loadcnt_dscnt 0\n\ts_wait_storecnt 0\n\ts_wait_asynccnt 0\n\ts_wait_tensorcnt 0\n\t" \
  "s_barrier_signal -1\n\ts_barrier_wait -1"
#endif
