// HIP's function and variable qualifiers. Every compilation starts with this file.
#pragma once

#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#define WB_LAUNCH_BOUNDS(lanes, waves_per_simd, ...) \
  __attribute__((amdgpu_flat_work_group_size(1, lanes), amdgpu_waves_per_eu(waves_per_simd)))
#define __launch_bounds__(...) WB_LAUNCH_BOUNDS(__VA_ARGS__, 1, )

#define WB_BUILTIN __device__ __forceinline__
