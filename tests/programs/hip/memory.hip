// Every kind of allocation, copy and fill, and variables on the device.
#include <numeric>

#include "checks.h"

using Ints = std::vector<int>;

__device__ int counter = 5;
__constant__ int table[4];
__managed__ int shared_total = 100;

struct Indirect {
  char tag;
  int** pointers;
  double factor;
};

__global__ void use_variables() { shared_total += counter += table[2]; }
__global__ void follow(short first, Indirect indirect) {
  *indirect.pointers[1] = first + indirect.tag * indirect.factor;
}

void host_memory() {
  int *pinned, *managed, *alias, registered[3] = {1, 2, 3};
  OK(hipHostMalloc(&pinned, 8, hipHostMallocMapped));
  OK(hipMallocManaged(&managed, 8));
  OK(hipHostRegister(registered, sizeof registered, 0));
  GIVES(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(registered + 1, 4, 0));
  OK(hipHostGetDevicePointer(&alias, registered, 0));
  pinned[0] = managed[0] = registered[0] = 7;
  for (int* memory : {pinned, managed, alias}) add<<<1, 1>>>(memory, 1);
  OK(hipDeviceSynchronize());
  EXPECT(pinned[0] == 8 && managed[0] == 8 && registered[0] == 8 && registered[1] == 2);

  int *device = zeros<int>(4), plain;
  hipPointerAttribute_t attributes;
  for (auto [pointer, type] : {std::pair{device + 1, hipMemoryTypeDevice},
                               {pinned, hipMemoryTypeHost},
                               {managed, hipMemoryTypeManaged},
                               {&plain, hipMemoryTypeUnregistered}}) {
    OK(hipPointerGetAttributes(&attributes, pointer));
    EXPECT(attributes.type == type && attributes.isManaged == (pointer == managed));
  }
  void* start;
  size_t size;
  OK(hipMemGetAddressRange(&start, &size, device + 3));
  EXPECT(start == device && size == 16);
  OK(hipPointerGetAttribute(&start, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, pinned + 1));
  EXPECT(start == pinned);
  OK(hipHostUnregister(registered));
  GIVES(hipErrorHostMemoryNotRegistered, hipHostUnregister(registered));
  OK(hipHostFree(pinned));
  OK(hipFree(managed));
}

void boxes() {
  Ints host(24), back(24, -1);
  std::iota(host.begin(), host.end(), 0);
  hipPitchedPtr box;
  OK(hipMalloc3D(&box, make_hipExtent(16, 3, 2)));
  EXPECT(box.pitch == 256);
  hipMemcpy3DParms copy{.srcPtr = make_hipPitchedPtr(host.data(), 16, 4, 3),
                        .dstPtr = box,
                        .extent = {16, 3, 2},
                        .kind = hipMemcpyHostToDevice};
  OK(hipMemcpy3D(&copy));
  OK(hipMemset2D((char*)box.ptr + 4 * box.pitch + 8, box.pitch, 0, 4, 2));
  copy = {.srcPos = {4, 1, 1},
          .srcPtr = box,
          .dstPtr = make_hipPitchedPtr(back.data(), 12, 3, 2),
          .extent = {8, 2, 1},
          .kind = hipMemcpyDefault};
  OK(hipMemcpy3DAsync(&copy));
  EXPECT(Ints(back.begin(), back.begin() + 6) == Ints({17, 0, -1, 21, 0, -1}));
  OK(hipMemcpy2D(back.data(), 4, box.ptr, box.pitch, 4, 6, hipMemcpyDeviceToHost));
  EXPECT(Ints(back.begin(), back.begin() + 6) == Ints({0, 4, 8, 12, 16, 20}));
  hip_Memcpy2D rows{.srcXInBytes = 12,
                    .srcY = 1,
                    .srcMemoryType = hipMemoryTypeDevice,
                    .srcDevice = box.ptr,
                    .srcPitch = box.pitch,
                    .dstMemoryType = hipMemoryTypeHost,
                    .dstHost = back.data(),
                    .dstPitch = 4,
                    .WidthInBytes = 4,
                    .Height = 2};
  OK(hipMemcpyParam2D(&rows));
  EXPECT(back[0] == 7 && back[1] == 11);
  OK(hipMemset3D(box, 1, make_hipExtent(4, 3, 2)));
  EXPECT(fetch((int*)((char*)box.ptr + 5 * box.pitch), 2) == Ints({0x01010101, 21}));
  GIVES(hipErrorInvalidPitchValue,
        hipMemcpy2D(back.data(), 4, box.ptr, box.pitch, 8, 2, hipMemcpyDefault));
}

void fills_and_mistakes() {
  int* device = zeros<int>(4);
  OK(hipMemsetD32(device, -2, 2));
  OK(hipMemsetD16Async(device + 2, 0x1234, 1));
  OK(hipMemcpyDtoD(device + 3, device, 4));
  EXPECT(fetch(device, 4) == Ints({-2, -2, 0x1234, -2}));
  int host[8];
  GIVES(hipErrorInvalidValue, hipMemcpy(host, device + 1, 16, hipMemcpyDeviceToHost));
  GIVES(hipErrorInvalidValue, hipMemset(host, 0, 4));
  GIVES(hipErrorInvalidMemcpyDirection, hipMemcpy(host, device, 4, hipMemcpyKind(9)));
  GIVES(hipErrorInvalidValue, hipFree(device + 1));
  OK(hipFree(device));
  GIVES(hipErrorInvalidValue, hipFree(device));
  GIVES(hipErrorInvalidValue, hipMemcpy(host, device, 4, hipMemcpyDeviceToHost));
  GIVES(hipErrorInvalidValue, hipMemcpy(device, host, 4, hipMemcpyHostToDevice));
  GIVES(hipErrorOutOfMemory, hipMalloc(&device, size_t{1} << 50));
  OK(hipMalloc(&device, 0));
  EXPECT(!device);
}

void pools() {
  hipMemPool_t pool;
  hipMemPoolProps limited{.allocType = hipMemAllocationTypePinned,
                          .location = {hipMemLocationTypeDevice},
                          .maxSize = 100};
  OK(hipMemPoolCreate(&pool, &limited));
  int *first, *second;
  OK(hipMallocAsync(&first, 64, pool, 0));
  GIVES(hipErrorOutOfMemory, hipMallocAsync(&second, 64, pool, 0));
  OK(hipFreeAsync(first, 0));
  uint64_t used, most;
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &most));
  EXPECT(used == 0 && most == 64);
  OK(hipMemPoolDestroy(pool));
}

void variables() {
  EXPECT(shared_total == 100);
  int value = 3;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(table), &value, 4, 8));
  GIVES(hipErrorInvalidValue, hipMemcpyToSymbol(table, &value, 4, 16));
  use_variables<<<1, 1>>>();
  use_variables<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&value, counter, 4));
  EXPECT(value == 11 && shared_total == 119);
  GIVES(hipErrorInvalidSymbol, hipMemcpyFromSymbol(&value, value, 4));

  int *target = zeros<int>(1), **pointers = zeros<int*>(2);
  OK(hipMemcpy(pointers + 1, &target, 8, hipMemcpyHostToDevice));
  follow<<<1, 1>>>(-1, {4, pointers, 2.5});
  EXPECT(fetch(target, 1)[0] == 9);

  OK(hipDeviceReset());
  OK(hipMemcpyFromSymbol(&value, counter, 4));
  EXPECT(value == 5);
  GIVES(hipErrorInvalidValue, hipFree(target));
}

int main() {
  host_memory();
  boxes();
  fills_and_mistakes();
  pools();
  variables();
  puts("passed");
}
