"""An ordinary hip-python program: it compiles a kernel with hipRTC, and launches it."""

import ctypes

import numpy as np
from hip import hip, hiprtc

SOURCE = b"""
#include "scale.h"
template <class T> __global__ void saxpy(T a, const T* x, T* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += SCALE * a * x[i];
}"""


def check(results):
    status, *rest = results
    assert int(status) == 0, status
    return rest[0] if rest else None


device = check(hip.hipGetDeviceProperties(0))
program = check(hiprtc.hiprtcCreateProgram(SOURCE, b"saxpy", 1, [b"#define SCALE 2"], [b"scale.h"]))
check(hiprtc.hiprtcAddNameExpression(program, b"saxpy<float>"))
check(hiprtc.hiprtcCompileProgram(program, 1, [f"--offload-arch={device.gcnArchName}".encode()]))
code = bytearray(check(hiprtc.hiprtcGetCodeSize(program)))
check(hiprtc.hiprtcGetCode(program, code))
module = check(hip.hipModuleLoadData(code))
name = check(hiprtc.hiprtcGetLoweredName(program, b"saxpy<float>"))
kernel = check(hip.hipModuleGetFunction(module, name))

x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
on_device = [check(hip.hipMalloc(x.nbytes)) for _ in range(2)]
for to, array in zip(on_device, (x, y), strict=True):
    check(hip.hipMemcpy(to, array, x.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice))
arguments = (ctypes.c_float(1.5), *on_device, ctypes.c_int(100))
check(hip.hipModuleLaunchKernel(kernel, 2, 1, 1, 64, 1, 1, 0, None, None, arguments))
check(hip.hipMemcpy(y, on_device[1], y.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
units = hip.hipDeviceAttribute_t.hipDeviceAttributeMultiprocessorCount
print(device.gcnArchName, check(hip.hipDeviceGetAttribute(units, 0)), y.sum())
