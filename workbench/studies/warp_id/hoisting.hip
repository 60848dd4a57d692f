// A loop of four loads into LDS, each of which works out its wave's number again.
//
//   CONVERGENT   The number comes through v_readfirstlane. Otherwise it is an ordinary function of
//                an argument, which is as constant but not convergent.
//   CLOBBER      Each load follows a volatile asm statement with a memory clobber, as in ck_tile.
//   BRANCHES     Each load is under a condition, and so in a basic block of its own.
#include "arch/arch.hpp"

using namespace wb;

WB_KERNEL(256, 1) copy_tiles(const char* source, u32 tiles, u32 first_thread, u32 wanted) {
  const u32 lds = arch::allocate_lds<16384>();
  _Pragma("nounroll") for (u32 tile = 0; tile < tiles; ++tile) {
    WB_UNROLL for (u32 load = 0; load < 4; ++load) {
      if (BRANCHES && !(wanted >> load & 1)) continue;
      const u32 wave = CONVERGENT ? arch::wave_id() : first_thread / arch::kWaveSize;
      if (CLOBBER) asm volatile("" ::: "memory");
      arch::copy_to_lds(lds + (4 * load + wave) * 1024, {source + tile * 16384, 16384},
                        load * 4096 + arch::thread_id() * arch::kCopyBytes);
    }
    arch::wait_for_copies_and_sync<0>();
  }
}
