// A file's host code must parse, though just its kernels are compiled.
#pragma once

#include "core.h"

enum hipError_t {
  hipSuccess,
  hipErrorInvalidValue,
  hipErrorOutOfMemory,
  hipErrorMemoryAllocation,
  hipErrorInvalidConfiguration,
  hipErrorInvalidDevice,
  hipErrorNoDevice,
  hipErrorNotReady,
  hipErrorNotSupported,
  hipErrorLaunchFailure,
  hipErrorUnknown
};
enum hipMemcpyKind {
  hipMemcpyHostToHost,
  hipMemcpyHostToDevice,
  hipMemcpyDeviceToHost,
  hipMemcpyDeviceToDevice,
  hipMemcpyDefault
};
enum hipDeviceAttribute_t {
  hipDeviceAttributeClockRate,
  hipDeviceAttributeMaxSharedMemoryPerBlock,
  hipDeviceAttributeMaxThreadsPerBlock,
  hipDeviceAttributeMultiprocessorCount,
  hipDeviceAttributeWarpSize
};
enum hipFuncAttribute {
  hipFuncAttributeMaxDynamicSharedMemorySize,
  hipFuncAttributePreferredSharedMemoryCarveout
};
enum { hipStreamNonBlocking = 1, hipEventDisableTiming, hipHostMallocMapped };
#define hipStreamDefault 0
#define hipEventDefault 0
#define hipHostMallocDefault 0

using hipStream_t = struct ihipStream_t*;
using hipEvent_t = struct ihipEvent_t*;
using hipModule_t = struct ihipModule_t*;
using hipFunction_t = struct ihipModuleSymbol_t*;
using hipDevice_t = int;
using hipDeviceptr_t = void*;
struct hipDeviceProp_t {
  char name[256], gcnArchName[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerMultiprocessor,
      maxSharedMemoryPerMultiProcessor;
  int major, minor, warpSize, multiProcessorCount, regsPerBlock, maxThreadsPerBlock,
      maxThreadsPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], clockRate, memoryClockRate,
      memoryBusWidth, l2CacheSize, cooperativeLaunch, pciBusID;
  struct {
    unsigned hasWarpShuffle, hasWarpBallot, hasDoubles;
  } arch;
};

// None of these is ever called, so one type that takes any arguments serves them all.
struct wb_host_call {
  template <class... Arguments>
  hipError_t operator()(Arguments&&...) const {
    return hipSuccess;
  }
};
extern const wb_host_call hipDeviceCanAccessPeer, hipDeviceDisablePeerAccess,
    hipDeviceEnablePeerAccess, hipDeviceGetAttribute, hipDeviceReset, hipDeviceSynchronize,
    hipEventCreate, hipEventCreateWithFlags, hipEventDestroy, hipEventElapsedTime, hipEventQuery,
    hipEventRecord, hipEventSynchronize, hipFree, hipFreeAsync, hipFuncSetAttribute, hipGetDevice,
    hipGetDeviceCount, hipGetDeviceProperties, hipGetLastError, hipGetSymbolAddress,
    hipGetSymbolSize, hipHostFree, hipHostGetDevicePointer, hipHostMalloc, hipHostRegister,
    hipHostUnregister, hipInit, hipMalloc, hipMallocAsync, hipMallocManaged, hipMallocPitch,
    hipMemGetInfo, hipMemcpy, hipMemcpy2D, hipMemcpyAsync, hipMemcpyDtoD, hipMemcpyDtoH,
    hipMemcpyFromSymbol, hipMemcpyHtoD, hipMemcpyPeer, hipMemcpyToSymbol, hipMemset, hipMemsetAsync,
    hipModuleGetFunction, hipModuleLaunchKernel, hipModuleLoad, hipModuleLoadData, hipModuleUnload,
    hipOccupancyMaxActiveBlocksPerMultiprocessor, hipOccupancyMaxPotentialBlockSize,
    hipPeekAtLastError, hipSetDevice, hipStreamCreate, hipStreamCreateWithFlags, hipStreamDestroy,
    hipStreamQuery, hipStreamSynchronize, hipStreamWaitEvent;
const char* hipGetErrorString(hipError_t);
const char* hipGetErrorName(hipError_t);

// What clang turns <<<...>>> into.
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);
extern "C" hipError_t hipLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t);

#define HIP_SYMBOL(name) name
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, lds, stream, ...) \
  kernel<<<grid, block, lds, stream>>>(__VA_ARGS__)
