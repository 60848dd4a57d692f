// The host converts narrow floats as the device does, for every value that a half can have.
#include <hip/hip_bf16.h>
#include <hip/hip_ext.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>

#include "checks.h"

template <class T>
__global__ void round_trip(float* values, long count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] = float(T(__half2float(__ushort_as_half(index))));
}

template <class T>
void compare() {
  float* values = zeros<float>(65536);
  hipExtLaunchKernelGGL(round_trip<T>, 64, 1024, 0, 0, nullptr, nullptr, 0, values, 65536);
  int index = 0;
  for (float found : fetch(values, 65536)) {
    const float own = float(T(__half2float(__ushort_as_half(index++))));
    EXPECT(own == found || (std::isnan(own) && std::isnan(found)));
  }
}

int main() {
  compare<__hip_bfloat16>();
  compare<wb_float8<3, wb_is_fnuz ? 240 : 448>>();
  compare<wb_float8<2, 57344>>();
  puts("passed");
}
