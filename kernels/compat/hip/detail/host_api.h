// HIP's host interface, with the forms that it adds for C++.
#pragma once

#include "host_calls.h"

#define HIP_VERSION_MAJOR 7
#define HIP_VERSION_MINOR 1
#define HIP_VERSION_PATCH 0
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000 + HIP_VERSION_PATCH)

using hipDeviceProp_t = hipDeviceProp_tR0600;
#define hipGetDeviceProperties hipGetDevicePropertiesR0600
#define hipChooseDevice hipChooseDeviceR0600

// What clang turns <<<...>>> into.
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);

#define HIP_SYMBOL(name) name
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, lds, stream, ...) \
  kernel<<<grid, block, lds, stream>>>(__VA_ARGS__)

inline hipPos make_hipPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline hipExtent make_hipExtent(size_t width, size_t height, size_t depth) {
  return {width, height, depth};
}
inline hipPitchedPtr make_hipPitchedPtr(void* start, size_t pitch, size_t width, size_t height) {
  return {start, pitch, width, height};
}

// An allocation's result may have any pointer type.
template <class T>
hipError_t hipMalloc(T** result, size_t bytes) {
  return hipMalloc((void**)result, bytes);
}
template <class T>
hipError_t hipMallocPitch(T** result, size_t* pitch, size_t width, size_t height) {
  return hipMallocPitch((void**)result, pitch, width, height);
}
template <class T>
hipError_t hipHostMalloc(T** result, size_t bytes, unsigned flags = 0) {
  return hipHostMalloc((void**)result, bytes, flags);
}
template <class T>
hipError_t hipHostAlloc(T** result, size_t bytes, unsigned flags = 0) {
  return hipHostAlloc((void**)result, bytes, flags);
}
template <class T>
hipError_t hipMallocManaged(T** result, size_t bytes, unsigned flags = hipMemAttachGlobal) {
  return hipMallocManaged((void**)result, bytes, flags);
}
template <class T>
hipError_t hipHostGetDevicePointer(T** result, void* host, unsigned flags) {
  return hipHostGetDevicePointer((void**)result, host, flags);
}
template <class T>
hipError_t hipMallocAsync(T** result, size_t bytes, hipStream_t stream) {
  return hipMallocAsync((void**)result, bytes, stream);
}
template <class T>
hipError_t hipMallocAsync(T** result, size_t bytes, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void**)result, bytes, pool, stream);
}
template <class T>
hipError_t hipMallocFromPoolAsync(T** result, size_t bytes, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void**)result, bytes, pool, stream);
}

// A device variable may stand for its symbol.
template <class T>
hipError_t hipGetSymbolAddress(void** result, const T& variable) {
  return hipGetSymbolAddress(result, (const void*)&variable);
}
template <class T>
hipError_t hipGetSymbolSize(size_t* result, const T& variable) {
  return hipGetSymbolSize(result, (const void*)&variable);
}
template <class T>
hipError_t hipMemcpyToSymbolAsync(const T& variable, const void* from, size_t bytes, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream = 0) {
  return hipMemcpyToSymbolAsync((const void*)&variable, from, bytes, offset, kind, stream);
}
template <class T>
hipError_t hipMemcpyToSymbol(const T& variable, const void* from, size_t bytes, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return hipMemcpyToSymbol((const void*)&variable, from, bytes, offset, kind);
}
template <class T>
hipError_t hipMemcpyFromSymbolAsync(void* to, const T& variable, size_t bytes, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream = 0) {
  return hipMemcpyFromSymbolAsync(to, (const void*)&variable, bytes, offset, kind, stream);
}
template <class T>
hipError_t hipMemcpyFromSymbol(void* to, const T& variable, size_t bytes, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return hipMemcpyFromSymbol(to, (const void*)&variable, bytes, offset, kind);
}

// A kernel may stand for its address.
template <class... Arguments>
hipError_t hipFuncGetAttributes(hipFuncAttributes* result, void (*kernel)(Arguments...)) {
  return hipFuncGetAttributes(result, (const void*)kernel);
}
template <class... Arguments>
hipError_t hipFuncSetAttribute(void (*kernel)(Arguments...), hipFuncAttribute attribute,
                               int value) {
  return hipFuncSetAttribute((const void*)kernel, attribute, value);
}
template <class Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* result, Kernel kernel, int lanes,
                                                        size_t lds) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(result, (const void*)kernel, lanes, lds);
}
template <class Kernel>
hipError_t hipOccupancyMaxPotentialBlockSize(int* grid, int* block, Kernel kernel, size_t lds = 0,
                                             int most_lanes = 0) {
  return hipOccupancyMaxPotentialBlockSize(grid, block, (const void*)kernel, lds, most_lanes);
}
template <class Kernel>
hipError_t hipLaunchCooperativeKernel(Kernel kernel, dim3 grid, dim3 block, void** arguments,
                                      unsigned lds, hipStream_t stream) {
  return hipLaunchCooperativeKernel((const void*)kernel, grid, block, arguments, lds, stream);
}
