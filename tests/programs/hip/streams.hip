// Each pair of launches hands `data` from one stream to another. Only `unordered` lacks an order.
#include <hip/hip_runtime.h>

__global__ void produce(int* data, int value) { data[threadIdx.x] = value; }
__global__ void ordered(const int* data, int* out) { out[threadIdx.x] = data[threadIdx.x]; }
__global__ void unordered(const int* data, int* out) { out[threadIdx.x] = data[8 + threadIdx.x]; }
__global__ void count(int* total) { atomicAdd(total, 1); }

int main() {
  int *data, *out, host[64], value = 0;
  hipMalloc(&data, 256), hipMalloc(&out, 256), hipMemset(out, 0, 256);
  hipStream_t a, b, apart;
  hipStreamCreate(&a), hipStreamCreate(&b), hipStreamCreateWithFlags(&apart, hipStreamNonBlocking);
  hipEvent_t done;
  hipEventCreateWithFlags(&done, hipEventDisableTiming);
  auto hand = [&](hipStream_t from, hipStream_t to, auto between, auto consume) {
    produce<<<1, 64, 0, from>>>(data, ++value);
    between();
    consume<<<1, 32, 0, to>>>(data, out);
    hipDeviceSynchronize();
  };
  hand(a, a, [] {}, ordered);
  hand(a, nullptr, [] {}, ordered);
  hand(nullptr, b, [] {}, ordered);
  hand(a, b, [&] { hipStreamSynchronize(a); }, ordered);
  hand(a, b, [&] { hipStreamSynchronize(nullptr); }, ordered);
  hand(a, b, [&] { hipEventRecord(done, a), hipStreamWaitEvent(b, done, 0); }, ordered);
  hand(a, apart, [&] { hipEventRecord(done, a), hipEventSynchronize(done); }, ordered);
  hand(a, apart, [&] { hipMemcpy(host, out, 256, hipMemcpyDeviceToHost); }, ordered);
  count<<<1, 64, 0, a>>>(out), count<<<1, 64, 0, b>>>(out), hipDeviceSynchronize();
  hand(a, b, [] {}, unordered);
  hand(nullptr, apart, [] {}, unordered);
  hand(a, b, [&] { hipStreamWaitEvent(b, done, 0), hipEventRecord(done, a); }, unordered);
}
