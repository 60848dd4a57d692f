// A small, slow and right attention kernel in ordinary HIP, as a user might bring one: fp16,
// d=32, a paged cache, windows with sinks, and one lane for each query row.
#include <hip/hip_runtime.h>

constexpr int kRows = 128, kKeys = 32, kD = 32, kPage = 16;
using Half = _Float16;
using Tile = Half[kKeys][kD];

struct Cache {
  const Half *k, *v;
  const int* pages;
  int length, head, heads;

  // Each lane copies 16 bytes of K and of V straight into LDS.
  __device__ void fetch(int first_key, Tile* tiles) const {
    const int last_slot = (length + kPage - 1) / kPage * kPage - 1;
    const int key = min(first_key + int(threadIdx.x) / 4, last_slot);
    const long page = pages[key / kPage];
    const auto at = ((page * heads + head) * kPage + key % kPage) * kD + int(threadIdx.x) % 4 * 8;
    const int wave_row = threadIdx.x / 64 * 16;
    __builtin_amdgcn_global_load_lds((void*)(k + at), (void*)tiles[0][wave_row], 16, 0, 0);
    __builtin_amdgcn_global_load_lds((void*)(v + at), (void*)tiles[1][wave_row], 16, 0, 0);
  }
};

__device__ inline float divide(float x, float y) {
  asm("v_rcp_f32 %1, %1\n\ts_nop 0\n\tv_mul_f32 %0, %0, %1" : "+v"(x), "+v"(y));
  return x;
}

__global__ __launch_bounds__(kRows) void paged_attention(const Half* q, const Half* k,
                                                         const Half* v, Half* o, const int* table,
                                                         int table_stride, int s_q, int s_k,
                                                         int kv_heads, float scale, int diagonal,
                                                         int left, int right, int sinks,
                                                         int first_sink_row, int end_sink_row) {
  __shared__ Tile tiles[2][2];
  const int first_row = blockIdx.x * kRows, row = first_row + threadIdx.x;
  const int head = blockIdx.y, heads = gridDim.y;
  const Cache cache{k,       v, table + blockIdx.z * table_stride, s_k, head / (heads / kv_heads),
                    kv_heads};
  const long own = ((long(blockIdx.z) * heads + head) * s_q + min(row, s_q - 1)) * kD;

  // The sink tiles come first, and then the walk jumps to the window.
  const int sink_end = (min(sinks, s_k) + kKeys - 1) / kKeys * kKeys;
  const int window_start = max(first_row + diagonal - left, 0) / kKeys * kKeys;
  const int end = min(s_k, max(first_row + kRows + diagonal + right, sink_end));
  const auto jump = [&](int key) { return key == sink_end ? max(key, window_start) : key; };

  float query[kD], sum[kD] = {}, top = -INFINITY, total = 0;
  for (int c = 0; c < kD; ++c) query[c] = q[own + c] * scale;
  if (jump(0) < end) cache.fetch(jump(0), tiles[0]);

  for (int first = jump(0), now = 0; first < end; first = jump(first + kKeys), now ^= 1) {
    asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)\n\ts_barrier" ::: "memory");
    const int next = jump(first + kKeys);
    if (next < end) cache.fetch(next, tiles[now ^ 1]);
#pragma nounroll
    for (int j = 0; j < kKeys; ++j) {
      const int key = first + j, distance = key - row - diagonal;
      const bool is_sink = key < sinks && row >= first_sink_row && row < end_sink_row;
      float score = 0;
      for (int c = 0; c < kD; ++c) score += query[c] * tiles[now][0][j][c];
      if (key >= s_k || !(is_sink || (-left <= distance && distance <= right))) score = -INFINITY;

      const float new_top = fmaxf(top, score), base = new_top == -INFINITY ? 0 : new_top;
      const float weight = __expf(score - base), decay = __expf(top - base);
      top = new_top;
      total = total * decay + weight;
      for (int c = 0; c < kD; ++c) {
        const float value = key < s_k ? float(tiles[now][1][j][c]) : 0;
        sum[c] = sum[c] * decay + weight * value;
      }
    }
  }
  const float factor = divide(1, total > 0 ? total : 1);
  if (row < s_q)
    for (int c = 0; c < kD; ++c) o[own + c] = sum[c] * factor;
}
