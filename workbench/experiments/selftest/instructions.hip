// Small kernels whose results a GPU and the emulator must share. Each lane reads two words and
// writes kResults; a group of instructions has a kernel to itself, so that a difference names it.
#include <hip/hip_runtime.h>

constexpr int kResults = 8;
constexpr int kLanes = 256;

template <typename T, int kCount>
using Vector = T __attribute__((ext_vector_type(kCount)));

__device__ unsigned self() { return blockIdx.x * kLanes + threadIdx.x; }

template <typename T, typename... Values>
__device__ void put(T* out, Values... values) {
  static_assert(sizeof...(values) == kResults);
  out += self() * kResults;
  ((*out++ = values), ...);
}

extern "C" {

__global__ void integers(const uint2* in, unsigned* out) {
  const auto [a, b] = in[self()];
  put(out, a * b + a, __umulhi(a, b), a / (b >> 12 | 1), int(a) >> (b & 31), __brev(a) ^ __popc(b),
      __builtin_amdgcn_perm(a, b, a & 0x07070707), __builtin_amdgcn_alignbit(a, b, b),
      min(int(a), int(b)));
}

__global__ void floats(const float2* in, float* out) {
  const auto [a, b] = in[self()];
  put(out, a + b, a * b, fmaf(a, b, a), fmaxf(a, b), floorf(a), ldexpf(a, -130), a * 1e-39f,
      float(double(a) * b + 1));
}

__global__ void conversions(const float2* in, unsigned* out) {
  const auto [a, b] = in[self()];
  const auto bits = [](auto value) { return __builtin_bit_cast(unsigned short, value); };
  put(out, bits(_Float16(a)), bits(_Float16(a * 1e-6f)), bits(__bf16(a)), int(a * 1000),
      __float_as_uint(float(__float_as_uint(b))),
      __builtin_bit_cast(unsigned, __builtin_amdgcn_cvt_pkrtz(a, b)),
      __builtin_amdgcn_cvt_pk_fp8_f32(a, b, 0, false),
      __builtin_amdgcn_cvt_pk_bf8_f32(a, b, 0, false));
}

__global__ void approximations(const float2* in, float* out) {
  const auto [a, b] = in[self()];
  const float positive = fabsf(b) + 2;
  put(out, __builtin_amdgcn_exp2f(a), __builtin_amdgcn_exp2f(-positive),
      __builtin_amdgcn_logf(positive), __builtin_amdgcn_rcpf(a), __builtin_amdgcn_rsqf(positive),
      __builtin_amdgcn_sqrtf(positive), a / b, sqrtf(positive));
}

__global__ void across_lanes(const uint2* in, unsigned* out) {
  const auto [a, b] = in[self()];
  constexpr int kRowShiftRight1 = 0x111, kRowMirror = 0x140, kSwapNeighbours = 0x041f;
  put(out, __shfl_xor(a, 16), __shfl(a, b % 32), unsigned(__ballot(a > b)),
      __builtin_amdgcn_readfirstlane(a), __builtin_amdgcn_readlane(a, 5),
      __builtin_amdgcn_update_dpp(b, a, kRowShiftRight1, 0xf, 0xf, false),
      __builtin_amdgcn_update_dpp(b, a, kRowMirror, 0xf, 0xf, false),
      __builtin_amdgcn_ds_swizzle(a, kSwapNeighbours));
}

__global__ void shared_memory(const uint2* in, unsigned* out) {
  __shared__ unsigned staged[kLanes], sums[kLanes], largest[kLanes];
  const auto [a, b] = in[self()];
  const unsigned lane = threadIdx.x;
  staged[lane] = a, sums[lane] = largest[lane] = 0;
  __syncthreads();
  atomicAdd(&sums[b % kLanes], a);
  atomicMax(&largest[b % kLanes], a);
  __syncthreads();
  put(out, staged[kLanes - 1 - lane], staged[b % kLanes], staged[lane * 32 % kLanes], sums[lane],
      largest[lane], reinterpret_cast<unsigned char*>(staged)[b % sizeof staged], gridDim.x,
      blockDim.x);
}

// On small whole numbers no order of summation rounds, so only a wrong lane can show.
__global__ void matrix_layout(const uint2* in, float* out) {
  const auto [a, b] = in[self()];
  const auto operand = []<int kCount>(unsigned bits, Vector<_Float16, kCount> values) {
    for (int i = 0; i < kCount; ++i) values[i] = int(bits >> 2 * i & 3) - 1;
    return values;
  };
#ifdef __GFX9__
  const auto x = operand(a, Vector<_Float16, 4>{}), y = operand(b, Vector<_Float16, 4>{});
  const auto c = __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, Vector<float, 4>{}, 0, 0, 0);
  const auto d = __builtin_amdgcn_mfma_f32_32x32x8f16(x, y, Vector<float, 16>{}, 0, 0, 0);
  put(out, c[0], c[1], c[2], c[3], d[0], d[5], d[10], d[15]);
#else
  const auto x = operand(a, Vector<_Float16, 16>{}), y = operand(b, Vector<_Float16, 16>{});
  const auto c = __builtin_amdgcn_wmma_f32_16x16x32_f16(false, x, false, y, 0, Vector<float, 8>{},
                                                        false, false);
  put(out, c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7]);
#endif
}

}  // extern "C"
