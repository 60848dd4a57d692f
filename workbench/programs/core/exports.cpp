// The library's symbols. All but a few go to Python as they come.
#include "connection.hpp"

namespace {

struct Dim3 {
  uint32_t x, y, z;
};

// What <<<...>>> holds, from before its arguments are evaluated. Those may launch kernels too.
struct Configuration {
  Dim3 grid, block;
  u64 lds, stream;
};
constexpr int kMostNested = 16, kMissingConfiguration = 52;
thread_local Configuration configurations[kMostNested];
thread_local int pushed = 0;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

#define ANY_ARGUMENTS u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, const StackWords stack
#define THIS_CALL \
  Call { __func__, {a, b, c, d, e, f}, stack }
#define FORWARD(name) \
  u64 name(ANY_ARGUMENTS) { return forward(THIS_CALL); }
#include "calls.inc"

// A fat binary's handle is its own address.
u64 __hipRegisterFatBinary(u64 wrapper) { return wrapper; }
void __hipRegisterFunction(ANY_ARGUMENTS) { remember(THIS_CALL); }
void __hipRegisterVar(ANY_ARGUMENTS) { remember(THIS_CALL); }
void __hipUnregisterFatBinary(ANY_ARGUMENTS) { forget(THIS_CALL); }

// The program may use such a variable before it makes any call, so one is made for it.
void __hipRegisterManagedVar(ANY_ARGUMENTS) {
  remember(THIS_CALL);
  forward({"hipInit"});
}

// Only the calls that bind a texture or a surface fail, so a library that has some still loads.
void __hipRegisterSurface() {}
void __hipRegisterTexture() {}

int __hipPushCallConfiguration(Dim3 grid, Dim3 block, u64 lds, u64 stream) {
  if (pushed == kMostNested) return kMissingConfiguration;
  configurations[pushed++] = {grid, block, lds, stream};
  return 0;
}

int __hipPopCallConfiguration(Dim3* grid, Dim3* block, u64* lds, u64* stream) {
  const Configuration last = pushed ? configurations[--pushed] : Configuration{};
  *grid = last.grid, *block = last.block, *lds = last.lds, *stream = last.stream;
  return 0;
}

// Host code that older compilers built takes these two from HIP's library.
float __gnu_h2f_ieee(uint16_t bits) { return __builtin_bit_cast(_Float16, bits); }
uint16_t __gnu_f2h_ieee(float value) { return __builtin_bit_cast(uint16_t, _Float16(value)); }
}
