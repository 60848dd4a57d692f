// Published microbenchmarks, rebuilt from their descriptions. Each is timed from "start" to "stop".
#include "probe.hpp"

template <int kBytes>
struct WordsOf {
  using Type = unsigned __attribute__((ext_vector_type(kBytes / 4)));
};
template <>
struct WordsOf<4> {
  using Type = unsigned;
};
template <int kBytes>
using Words = typename WordsOf<kBytes>::Type;
template <class T>
using LdsPointer = __attribute__((address_space(3))) volatile T*;

template <int kBytes>
__device__ LdsPointer<Words<kBytes>> lds_at(unsigned address) {
  return (LdsPointer<Words<kBytes>>)(unsigned long)address;
}

#define KERNEL extern "C" __global__ void

#ifdef __gfx1250__

// Even and odd waves read `apart` bytes from each other.
template <int kLoads>
__device__ void partition_burst(unsigned apart) {
  const unsigned wave = threadIdx.x / 32;
  const unsigned address = wave % 2 * apart + wave / 2 * 16384 + threadIdx.x % 32 * 16;
  Words<16> values[kLoads];
  __syncthreads();
  WB_PROBE("start");
#pragma unroll
  for (int i = 0; i < kLoads; ++i) values[i] = *lds_at<16>(address + i * 512);
  __syncthreads();
  WB_PROBE("stop");
#pragma unroll
  for (int i = 0; i < kLoads; ++i) asm volatile("" ::"v"(values[i]));
}
KERNEL __launch_bounds__(128) partition_burst_16(unsigned apart) { partition_burst<16>(apart); }
KERNEL __launch_bounds__(128) partition_burst_32(unsigned apart) { partition_burst<32>(apart); }

#else

// One wave fills 32 KB of LDS, and times 64 reads of one address between two clock readings.
template <int kBytes>
__device__ void lds_burst(unsigned stride, unsigned filled, Words<kBytes>* out) {
  const unsigned step = __builtin_amdgcn_readfirstlane(blockDim.x * kBytes);
#pragma nounroll
  for (unsigned at = threadIdx.x * kBytes; at < filled; at += step) *lds_at<kBytes>(at) = 1;
  __syncthreads();
  WB_PROBE("start");
  const unsigned long start = __builtin_readcyclecounter();
  Words<kBytes> values[64], sum = 0;
#pragma unroll
  for (auto& value : values) value = *lds_at<kBytes>(threadIdx.x * stride);
  __syncthreads();
  WB_PROBE("stop");
  const unsigned long elapsed = __builtin_readcyclecounter() - start;
#pragma unroll
  for (auto& value : values) {
    asm volatile("" : "+v"(value));
    sum += value;
  }
  out[blockIdx.x * 64 + threadIdx.x] = sum + unsigned(elapsed);
}

// `.rept` keeps the compiler from adding to what is timed.
#define TIMED(count, body, ...)                                               \
  asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)" : __VA_ARGS__);                \
  WB_PROBE("start");                                                          \
  asm volatile(".rept " #count "\n" body "\n.endr" : __VA_ARGS__ : "memory"); \
  WB_PROBE("stop");                                                           \
  asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)" : __VA_ARGS__)

KERNEL lds_stream(const unsigned* addresses) {
  const unsigned address = addresses[threadIdx.x % 64];
  Words<16> value;
  asm volatile("s_barrier\n.rept 64\nds_read_b128 %0, %1\n.endr" : "=&v"(value) : "v"(address));
  WB_PROBE("start");
  asm volatile(".rept 256\nds_read_b128 %0, %1\n.endr" : "+v"(value) : "v"(address));
  WB_PROBE("stop");
  asm volatile(".rept 64\nds_read_b128 %0, %1\n.endr\ns_waitcnt lgkmcnt(0)"
               : "+v"(value)
               : "v"(address));
}

KERNEL lds_chase() {
  unsigned at = 0;
  *lds_at<4>(0) = 0;
  TIMED(64, "ds_read_b32 %0, %0\ns_waitcnt lgkmcnt(0)", "+v"(at) :);
}

KERNEL scalar_chase(const unsigned* links) {
  unsigned at = __builtin_amdgcn_readfirstlane(links[0]);
  TIMED(64, "s_load_dword %0, %1, %0\ns_waitcnt lgkmcnt(0)", "+s"(at) : "s"(links));
}

KERNEL load_chase(const unsigned* links, int laps) {
  unsigned at = 0;
  for (int lap = 0; lap < laps; ++lap) {
    TIMED(64, "global_load_dword %0, %0, %1\ns_waitcnt vmcnt(0)", "+v"(at) : "s"(links));
  }
}

// Each workgroup reads up to 5 times 32 KB. The odd step keeps those of one unit apart, out of L1.
KERNEL read_stream(const Words<16>* data, unsigned mask, int rounds, unsigned* out) {
  Words<16> sum = 0;
  for (int round = 0; round < rounds; ++round) {
    const unsigned first = ((blockIdx.x * 5 + round) * 2048 & mask) + threadIdx.x;
#pragma unroll
    for (int i = 0; i < 8; ++i) sum += data[first + i * 256];
  }
  if (sum[0] + sum[1] + sum[2] + sum[3]) *out = 1;
}

// A loop of `count` accesses and one wait, counted in a vector register.
#define LDS_LOOP(name, bytes, instruction)                                          \
  template <int kCount>                                                             \
  __device__ void name(int iterations) {                                            \
    Words<bytes> value = 0;                                                         \
    WB_PROBE("start");                                                              \
    asm volatile("1:\n.rept %c3\n" instruction                                      \
                 "\n.endr\ns_waitcnt lgkmcnt(0)\n"                                  \
                 "v_sub_u32 %1, %1, 1\nv_cmp_lt_u32 vcc, 0, %1\ns_cbranch_vccnz 1b" \
                 : "+v"(value), "+v"(iterations)                                    \
                 : "v"(threadIdx.x * bytes), "n"(kCount)                            \
                 : "vcc");                                                          \
    WB_PROBE("stop");                                                               \
  }                                                                                 \
  KERNEL name##_latency(int iterations) { name<1>(iterations); }                    \
  KERNEL name##_interval(int iterations) { name<128 / bytes>(iterations); }

#define WIDTH(bytes, bits)                                                     \
  KERNEL __launch_bounds__(64)                                                 \
      lds_burst_##bytes(unsigned stride, unsigned filled, Words<bytes>* out) { \
    lds_burst<bytes>(stride, filled, out);                                     \
  }                                                                            \
  LDS_LOOP(lds_read_##bytes, bytes, "ds_read_b" #bits " %0, %2")               \
  LDS_LOOP(lds_write_##bytes, bytes, "ds_write_b" #bits " %2, %0")

WIDTH(4, 32)
WIDTH(8, 64)
WIDTH(16, 128)
KERNEL lds_empty_loop(int iterations) { lds_read_4<0>(iterations); }

// 64 packed multiplications, `kShift` bytes past a 32-byte boundary.
template <int kShift>
__device__ void packed_loop(int iterations) {
  Words<8> value = 0;
  WB_PROBE("start");
  asm volatile(
      ".p2align 5\n.rept %c2\ns_nop 0\n.endr\n1:\n.rept 64\nv_pk_mul_f32 %0, %0, %0\n.endr\n"
      "s_sub_u32 %1, %1, 1\ns_cmp_lg_u32 %1, 0\ns_cbranch_scc1 1b"
      : "+v"(value), "+s"(iterations)
      : "n"(kShift / 4)
      : "scc");
  WB_PROBE("stop");
}
KERNEL packed_loop_0(int iterations) { packed_loop<0>(iterations); }
KERNEL packed_loop_4(int iterations) { packed_loop<4>(iterations); }

#endif
