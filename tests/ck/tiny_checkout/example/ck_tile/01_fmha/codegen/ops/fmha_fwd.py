NAME = "fmha_fwd_d8_fp16_batch_b{}x32x8x8x32x8_r{}x1x1_r1x1x1_w1x1x1_w1x1x1_{}_vr_npad"
INSTANCES = {
    NAME.format(16, 1, "qr_async"): (16, "a.seqlen_q <= 16"),
    NAME.format(128, 2, "qr_async"): (128, "true"),
}
INSTANCE = """#include "fmha_fwd.hpp"
constexpr int kRows = %d;
using element_0 = _Float16;
using trait_0 = fmha_fwd_traits_<%d,
                                 element_0>;
template <> float fmha_fwd_<trait_0>(const Config&, fmha_fwd_args a) { return launch<kRows>(a); }
"""
BRANCH = """if (%s) {
    using trait_ = fmha_fwd_traits_<%d, _Float16>;
    return fmha_fwd_<trait_>(s, a);
}
"""
DISPATCHER = """#include "fmha_fwd.hpp"
float fmha_fwd(fmha_fwd_traits t, fmha_fwd_args a, const Config& s) {
if (t.is_group_mode || !t.is_v_rowmajor || t.has_lse || t.has_logits_soft_cap) return -1;
if (t.mask_type || t.bias_type || a.hdim_q != 8 || a.hdim_v != 8) return -1;
%s
return -1;
}
"""
