// What kernels use of the C library.
#pragma once

#include <stddef.h>

#if __has_include(<cstdio>)
#include <cassert>
#include <cstdio>
#include <cstring>
#else
#ifdef NDEBUG
#define assert(condition) void(0)
#else
#define assert(condition) ((condition) ? void(0) : __builtin_trap())
#endif
#endif

#include "printing.h"

template <class... Arguments>
WB_BUILTIN int printf(const char* format, Arguments... arguments) {
  return wb_print(false, format, arguments...);
}
namespace std {
using ::printf;
}
extern "C" WB_BUILTIN void __assert_fail(const char* condition, const char* file, unsigned line,
                                         const char* function) {
  wb_print(true, "%s:%u: %s: Device-side assertion `%s' failed.\n", file, line, function,
           condition);
  __builtin_trap();
}
WB_BUILTIN void abort() { __builtin_trap(); }
WB_BUILTIN void* memcpy(void* to, const void* from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
WB_BUILTIN void* memset(void* to, int value, size_t bytes) {
  return __builtin_memset(to, value, bytes);
}
WB_BUILTIN void* operator new(size_t, void* place) noexcept { return place; }
WB_BUILTIN void operator delete(void*, void*) noexcept {}
