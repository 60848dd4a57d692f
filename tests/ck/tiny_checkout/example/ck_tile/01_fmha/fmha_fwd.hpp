// A stand-in for CK's example. It shares CK's names, but none of its layouts or grids.
#pragma once

#include <hip/hip_runtime.h>

#include <string>

#include "ck_tile/ops/fmha/pipeline/tiny.hpp"

struct Config {};

struct fmha_fwd_traits {
  std::string data_type;
  bool is_group_mode, is_v_rowmajor, has_lse, has_logits_soft_cap;
  int mask_type, bias_type;
};

struct fmha_fwd_args {
  int batch, nhead_q, nhead_k, seqlen_q, seqlen_k, hdim_q, hdim_v;
  float scale_s;
  void *o_ptr, *q_ptr, *k_ptr, *v_ptr;
  int batch_stride_q, nhead_stride_q, stride_q, batch_stride_k, nhead_stride_k, stride_k;
  int batch_stride_v, nhead_stride_v, stride_v, batch_stride_o, nhead_stride_o, stride_o;
};

template <int kRows, class Element>
struct fmha_fwd_traits_ {};

template <class Traits>
float fmha_fwd_(const Config&, fmha_fwd_args);

float fmha_fwd(fmha_fwd_traits, fmha_fwd_args, const Config&);

#define VIEW(x) {(_Float16*)a.x##_ptr, a.batch_stride_##x, a.nhead_stride_##x, a.stride_##x}

template <int kRows>
float launch(fmha_fwd_args a) {
  Kargs kargs{a.seqlen_k, a.seqlen_q, a.hdim_q, a.nhead_q / a.nhead_k, a.scale_s};
  kargs.q = VIEW(q), kargs.k = VIEW(k), kargs.v = VIEW(v), kargs.o = VIEW(o);
  const dim3 grid{(a.seqlen_q + kRows - 1u) / kRows, unsigned(a.nhead_q), unsigned(a.batch)};
  tiny_attention<kRows><<<grid, dim3{kRows}>>>(kargs);
  return 1;
}
