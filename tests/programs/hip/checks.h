// What the test programs share. A failed check prints its line and makes the exit status 1.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(condition) \
  ((condition) ? void() : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define GIVES(status, call)                                                                    \
  do {                                                                                         \
    const hipError_t given = (call);                                                           \
    if (given != (status)) printf("line %d: %s\n", __LINE__, hipGetErrorName(given)), exit(1); \
  } while (false)
#define OK(call) GIVES(hipSuccess, call)

template <class T>
std::vector<T> fetch(const T* device, size_t count) {
  std::vector<T> values(count);
  OK(hipMemcpy(values.data(), device, count * sizeof(T), hipMemcpyDeviceToHost));
  return values;
}

template <class T>
T* zeros(size_t count) {
  T* device;
  OK(hipMalloc(&device, count * sizeof(T)));
  OK(hipMemset(device, 0, count * sizeof(T)));
  return device;
}

__global__ void add(int* values, int amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}
