"""The part of CK's result line that describes the problem."""

from workbench.fmha.problem import Problem

_BIASES = {"n": "n", "e": "e", "e:1": "e[1]", "e:2": "e[2]", "a": "alibi", "a:1": "alibi[1]"}


def describe(problem: Problem) -> str:
    p = problem
    layouts = dict.fromkeys("bhsd" if permuted else "bshd" for permuted in (p.iperm, p.operm))
    s_q, s_k = (p.q_lengths[0], p.k_lengths[0]) if p.group else (p.s, p.s_k)
    optional = {
        "rotary_dim": p.rotary_dim,
        "num_splits": p.num_splits if p.num_splits > 1 else 0,
        "page_block_size": p.page_block_size,
        "cache_batch_idx": int(p.cache_batch_idx),
    }
    return (
        f"[{p.prec}|{'group' if p.group else 'batch'}|{'-'.join(layouts)}] "
        f"b:{p.b}, h:{p.h}/{p.h_k}, s:{s_q}/{s_k}, d:{p.d}/{p.d_v}, scale_s:{p.scale:g}, "
        f"bias:{_BIASES[p.bias]}, p_drop:{p.p_drop:g}, lse:{int(p.lse)}, qscale:{p.qscale}, "
        f"mask:{p.mask.printed}, v:{p.vlayout}"
    ) + "".join(f", {name}:{value}" for name, value in optional.items() if value)
