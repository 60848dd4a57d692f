// Adds into memory from hipMalloc: cleared, copied from unwritten memory, and as it came.
#include <hip/hip_runtime.h>

__global__ void into_cleared(int* sums) { atomicAdd(sums + threadIdx.x, 1); }
__global__ void into_copy(int* sums) { atomicAdd(sums + threadIdx.x, 2); }
__global__ void into_fresh(int* sums) { atomicAdd(sums + threadIdx.x, 3); }

int main() {
  int *sums, *fresh;
  if (hipMalloc(&sums, 256) || hipMalloc(&fresh, 256) || hipMemset(sums, 0xff, 256)) return 2;
  into_cleared<<<1, 64>>>(sums);
  if (hipMemcpy(sums, fresh, 256, hipMemcpyDeviceToDevice)) return 2;
  into_copy<<<1, 64>>>(sums);
  into_fresh<<<1, 64>>>(fresh);
  return hipDeviceSynchronize();
}
