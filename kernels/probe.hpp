// Named probe points, for the pipelines and for your own kernels. Each is a label in the code
// object's symbol table and emits no instruction.
//
//   WB_PROBE("k_ready");                    a place, for LDS snapshots
//   WB_PROBE_VALUE("sum", x);               a place, and the registers that hold x there
//   WB_PROBE_ARRAY("scores", fragments);    the same for an array of 1, 2, 4, 8 or 16 values
//   WB_LDS_REGION("P", offset, bytes);      names LDS bytes that no tensor was copied into
//
// The compiler keeps memory accesses on their side of a point, and may move arithmetic across it.
// Built with -DWB_STAMP_CLOCK, each WB_PROBE also reads the clock: see probe_clock.hpp.
// Built with -DWB_DUMP_LDS, it can also copy LDS to memory: see probe_dump.hpp.
#pragma once

#include "probe_clock.hpp"
#include "probe_dump.hpp"

#ifdef __AMDGCN__

#define WB_PROBE(name)                                       \
  do {                                                       \
    asm volatile("\"wb.probe:" name "::%=\":" ::: "memory"); \
    WB_STAMP(name);                                          \
    WB_DUMP(name);                                           \
  } while (false)
#define WB_PROBE_VALUE(name, value) asm volatile(WB_LABEL(name, 0)::"v"(value))
#define WB_LDS_REGION(name, offset, bytes) \
  asm volatile("\"wb.region:" name ":%c0:%c1:%=\":" ::"n"(offset), "n"(bytes))

// One statement holds all the labels, so that they share an address. The generic lambda lets
// `if constexpr` discard the other lengths outside a template too.
#define WB_PROBE_ARRAY(name, array)                                                        \
  [](const auto& x) __attribute__((always_inline)) {                                       \
    constexpr int kCount = sizeof(x) / sizeof(x[0]);                                       \
    if constexpr (kCount == 1)                                                             \
      asm volatile(WB_LABEL(name, 0)::"v"(x[0]));                                          \
    else if constexpr (kCount == 2)                                                        \
      asm volatile(WB_LABEL(name, 0) WB_LABEL(name, 1)::"v"(x[0]), "v"(x[1]));             \
    else if constexpr (kCount == 4)                                                        \
      asm volatile(WB_LABELS(name, 0, 1, 2, 3)::WB_FOUR(x, 0));                            \
    else if constexpr (kCount == 8)                                                        \
      asm volatile(WB_LABELS(name, 0, 1, 2, 3) WB_LABELS(name, 4, 5, 6, 7)::WB_FOUR(x, 0), \
                   WB_FOUR(x, 4));                                                         \
    else {                                                                                 \
      static_assert(kCount == 16, "WB_PROBE_ARRAY takes 1, 2, 4, 8 or 16 values");         \
      asm volatile(WB_LABELS(name, 0, 1, 2, 3) WB_LABELS(name, 4, 5, 6, 7) WB_LABELS(      \
                       name, 8, 9, 10, 11) WB_LABELS(name, 12, 13, 14, 15)::WB_FOUR(x, 0), \
                   WB_FOUR(x, 4), WB_FOUR(x, 8), WB_FOUR(x, 12));                          \
    }                                                                                      \
  }(array)

#define WB_LABEL(name, i) "\"wb.probe:" name ":%" #i ":%=." #i "\":\n"
#define WB_LABELS(name, a, b, c, d) \
  WB_LABEL(name, a) WB_LABEL(name, b) WB_LABEL(name, c) WB_LABEL(name, d)
#define WB_FOUR(x, i) "v"(x[i]), "v"(x[i + 1]), "v"(x[i + 2]), "v"(x[i + 3])

#else  // PTX keeps no labels.

#define WB_PROBE(name) \
  do {                 \
    WB_STAMP(name);    \
    WB_DUMP(name);     \
  } while (false)
#define WB_PROBE_VALUE(name, value)
#define WB_PROBE_ARRAY(name, array)
#define WB_LDS_REGION(name, offset, bytes)

#endif
