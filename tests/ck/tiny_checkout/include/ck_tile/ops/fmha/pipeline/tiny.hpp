// Attention with a lane for each query row. Each key and its value pass through LDS.
#pragma once

struct Kargs {
  int keys, rows, depth, heads_per_kv_head;
  float scale;
  struct View {
    _Float16* data;
    int batch, head, row;
  } o, v, k, q;
};

__device__ inline void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <int kRows>
__global__ void tiny_attention(Kargs a) {
  __shared__ _Float16 key[8], value[8];
  const int lane = __builtin_amdgcn_workitem_id_x(), head = __builtin_amdgcn_workgroup_id_y();
  const int row = __builtin_amdgcn_workgroup_id_x() * kRows + lane;
  const auto at = [&](Kargs::View view, int head, int row) {
    return view.data + __builtin_amdgcn_workgroup_id_z() * view.batch + head * view.head +
           row * view.row;
  };
  const _Float16* query = at(a.q, head, row < a.rows ? row : 0);
  float sum = 0, top = -1e30f, out[8] = {};
  for (int j = 0; j < a.keys; ++j) {
    barrier();  // the last key has been read
    if (lane < 8) {
      key[lane] = at(a.k, head / a.heads_per_kv_head, j)[lane];
      value[lane] = at(a.v, head / a.heads_per_kv_head, j)[lane];
    }
    barrier();
    float score = 0;
    for (int c = 0; c < 8; ++c) score += float(query[c]) * float(key[c]) * a.scale * 1.442695f;
    const float higher = score > top ? score : top;
    const float kept = __builtin_amdgcn_exp2f(top - higher);
    const float weight = __builtin_amdgcn_exp2f(score - higher);
    sum = sum * kept + weight, top = higher;
    for (int c = 0; c < 8; ++c) out[c] = out[c] * kept + weight * float(value[c]);
  }
  if (row < a.rows && lane < kRows)
    for (int c = 0; c < 8; ++c) at(a.o, head, row)[c] = sum ? out[c] / sum : 0;
}
