// Errors, threads and child processes. The argument chooses what it does.
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <thread>

#include "checks.h"

extern "C" hipError_t hipIpcCloseMemHandle(void*);

__global__ void __launch_bounds__(64) bounded(int* value) {
  __shared__ int tile[5000];
  tile[threadIdx.x] = *value;
  __syncthreads();
  *value = tile[*value % 64];
}

__global__ void speak(int limit) {
  printf("lane %u of %s: %5.2f %lld%%\n", threadIdx.x, blockIdx.x ? "second" : "first",
         0.5f * threadIdx.x, -1ll << 40);
  assert(threadIdx.x < limit);
}

void adds_up(int amount) {
  int* value = zeros<int>(1);
  for (int turn = 0; turn < 5; ++turn) add<<<1, 1, 0, hipStreamPerThread>>>(value, amount);
  EXPECT(fetch(value, 1)[0] == 5 * amount);
}

void errors() {
  int* value = zeros<int>(1);
  add<<<0, 1>>>(value, 1);
  OK(hipDeviceSynchronize());
  std::thread([] { OK(hipGetLastError()); }).join();
  GIVES(hipErrorInvalidConfiguration, hipPeekAtLastError());
  GIVES(hipErrorInvalidConfiguration, hipGetLastError());
  OK(hipGetLastError());
  bounded<<<1, 65>>>(value);
  GIVES(hipErrorLaunchFailure, hipGetLastError());
  add<<<1, 1, 1 << 20>>>(value, 1);
  GIVES(hipErrorInvalidValue, hipGetLastError());
  GIVES(hipErrorNotSupported, hipIpcCloseMemHandle(value));

  add<<<1, 2>>>(value, 1);
  GIVES(hipErrorIllegalAddress, hipDeviceSynchronize());
  GIVES(hipErrorIllegalAddress, hipGetLastError());
  GIVES(hipErrorIllegalAddress, hipMalloc(&value, 4));
  EXPECT(std::string(hipGetErrorString(hipErrorOutOfMemory)) == "out of memory");
  OK(hipDeviceReset());
  adds_up(1);
}

void describe() {
  hipDeviceProp_t device;
  hipFuncAttributes kernel;
  int resident, grid, block;
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipFuncGetAttributes(&kernel, bounded));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, bounded, 64, 0));
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
  EXPECT(device.warpSize == warpSize && block == 64 &&
         grid == resident * device.multiProcessorCount);
  printf("%s %d %zu %d\n", device.gcnArchName, device.warpSize, kernel.sharedSizeBytes, resident);
}

template <class Work>
void in_child(Work work) {
  if (!fork()) work(), exit(0);
  int status;
  EXPECT(wait(&status) > 0 && status == 0);
  EXPECT(wait(&status) < 0);
}

void family(char* program) {
  in_child([] { adds_up(2); });
  int* value = zeros<int>(1);
  std::vector<std::thread> threads;
  for (int amount = 1; amount <= 4; ++amount) threads.emplace_back(adds_up, amount);
  in_child([] { adds_up(3); });
  in_child([=] { execl(program, program, "describe", nullptr); });
  for (auto& thread : threads) thread.join();
  // A callback may wait for another thread's calls.
  OK(hipLaunchHostFunc(0, [](void*) { std::thread(adds_up, 1).join(); }, nullptr));
  add<<<1, 1>>>(value, 9);
  EXPECT(fetch(value, 1)[0] == 9);
}

void print() {
  puts("before");
  speak<<<2, 2>>>(2);
  OK(hipDeviceSynchronize());
  puts("between");
  speak<<<1, 1>>>(0);
  GIVES(hipErrorAssert, hipDeviceSynchronize());
}

int main(int, char** words) {
  const std::string choice = words[1];
  if (choice == "errors") errors();
  if (choice == "describe") describe();
  if (choice == "family") family(words[0]);
  if (choice == "print") print();
  puts("passed");
}
