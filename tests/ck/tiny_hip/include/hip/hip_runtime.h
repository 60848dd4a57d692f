// As much of HIP's header as the tiny checkout needs, so that its tests need no download.
#pragma once

#include <cstddef>

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))

struct dim3 {
  unsigned x = 1, y = 1, z = 1;
};
enum hipError_t { hipSuccess };
using hipStream_t = struct Stream*;
struct hipDeviceProp_t {
  char gcnArchName[256];
  int multiProcessorCount, warpSize;
};

extern "C" {
hipError_t hipMalloc(void**, std::size_t);
hipError_t hipMemcpy(void*, const void*, std::size_t, int);
hipError_t hipLaunchKernel(const void*, dim3, dim3, void**, std::size_t, hipStream_t);
hipError_t __hipPushCallConfiguration(dim3, dim3, std::size_t = 0, hipStream_t = nullptr);
}
