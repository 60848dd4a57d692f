// Stands in for ROCm's header of this name: a launch that records events around itself.
#pragma once

#include "hip_runtime.h"

// The arguments are converted to the kernel's own types first.
template <class... Parameters>
void hipExtLaunchKernelGGL(void (*kernel)(Parameters...), dim3 grid, dim3 block, uint32_t lds,
                           hipStream_t stream, hipEvent_t start, hipEvent_t stop, uint32_t flags,
                           __remove_cv(Parameters)... arguments) {
  void* addresses[] = {&arguments..., nullptr};
  hipExtLaunchKernel((const void*)kernel, grid, block, addresses, lds, stream, start, stop, flags);
}
