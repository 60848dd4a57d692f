// A stand-in for the HIP runtime. Each entry point hands its arguments to runtime.py.
// It is compiled against HIP's own header, so a wrong signature or layout cannot get through.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <string.h>

static int no_handler(const char* function, const uint64_t* arguments) {
  return hipErrorNotInitialized;
}
int (*stand_in_handler)(const char* function, const uint64_t* arguments) = no_handler;

#define U (uint64_t)
#define FORWARD(...) return stand_in_handler(__func__, (const uint64_t[]){__VA_ARGS__})

hipError_t hipGetDeviceCount(int* count) { FORWARD(U count); }
hipError_t hipGetDevice(int* device) { FORWARD(U device); }
hipError_t hipSetDevice(int device) { FORWARD(U device); }
hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* properties, int device) {
  memset(properties, 0, sizeof *properties);
  FORWARD(U properties->name, U properties->gcnArchName, U device);
}
hipError_t hipMalloc(void** pointer, size_t size) { FORWARD(U pointer, size); }
hipError_t hipFree(void* pointer) { FORWARD(U pointer); }
hipError_t hipMemcpy(void* to, const void* from, size_t size, hipMemcpyKind kind) {
  FORWARD(U to, U from, size, kind == hipMemcpyHostToDevice, kind == hipMemcpyDeviceToHost);
}
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) { FORWARD(U module, U image); }
hipError_t hipModuleUnload(hipModule_t module) { FORWARD(U module); }
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  FORWARD(U function, U module, U name);
}
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned lds, hipStream_t stream,
                                 void** parameters, void** extra) {
  if (!extra) FORWARD(U function, grid_x, grid_y, grid_z, block_x, block_y, block_z, lds, 0, 0);
  if (stream || parameters || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END) {
    return hipErrorInvalidValue;
  }
  FORWARD(U function, grid_x, grid_y, grid_z, block_x, block_y, block_z, lds, U extra[1],
          *(size_t*)extra[3]);
}
hipError_t hipRuntimeGetVersion(int* version) { return *version = 70000000, hipSuccess; }
hipError_t hipGetLastError(void) { return hipSuccess; }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) { FORWARD(U event); }
hipError_t hipEventDestroy(hipEvent_t event) { FORWARD(U event); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) { FORWARD(U event); }
hipError_t hipEventSynchronize(hipEvent_t event) { FORWARD(U event); }
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  FORWARD(U milliseconds, U start, U stop);
}
const char* hipGetErrorString(hipError_t status) { return "the stand-in refused"; }
