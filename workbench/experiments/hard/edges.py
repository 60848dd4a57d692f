"""The problems on which attention kernels tend to break, placed around a kernel's tile."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from workbench.experiments.hard.twists import FAR_BATCH
from workbench.fmha.problem import Problem

Flags = Mapping[str, Any]


@dataclass(frozen=True)
class Case:
    edge: str
    flags: Flags
    twist: str | None = None

    def problem(self) -> Problem:
        return Problem(**self.flags)


def edge_cases(m: int, n: int, d: int) -> Iterator[Case]:
    """For tiles of m query rows and n keys. Each uses as few features as its edge allows."""

    def case(edge: str, twist: str | None = None, **flags: Any) -> Case:
        return Case(edge, {"b": 2, "h": 2, "s": m, "s_k": 2 * n, **flags}, twist)

    long = 2 * max(m, n) + 3 * n
    yield case("whole tiles")
    yield case("whole tiles", s=2 * m, s_k=5 * n)
    for length in (0, 1, m - 1, m + 1):
        yield case("query length", s=length)
    for length in (1, n - 1, n, n + 1, 3 * n + 1):
        yield case("key length", s_k=length)
    for mask in "tb":
        for s, s_k in ((2 * m, 2 * m), (m + 1, m + 1), (1, n + 1), (m - 1, m + 2 * n + 1)):
            yield case("causal diagonal", s=s, s_k=s_k, mask=mask)
    yield case("causal diagonal", s=m + n + 1, s_k=n - 1, mask="t")

    yield case("rows with no key", s_k=0)
    yield case("rows with no key", s=n + 1, s_k=n, mask="b")
    yield case("rows with no key", s=2 * m + n, s_k=n, mask="b")
    yield case("rows with no key", s=2 * m + 2 * n, s_k=n, mask="t:3,0")
    yield case("rows with no key", s=m + n + 1, s_k=n, mask="b", init_sink=1)

    for side in "tb":
        for left, right in ((0, 0), (n - 1, 0), (n, 0), (n + 1, 3), (-1, n + 1)):
            s = long if side == "t" else m + 1
            yield case("window", b=1, s=s, s_k=long, mask=f"{side}:{left},{right}")
        for left, sinks in ((2, 2), (n + 1, n), (n, n + 1)):
            yield case("window with sinks", b=1, s=long, s_k=long, mask=f"{side}:{left},0,{sinks}")
    yield case("window with sinks", s=1, s_k=long, mask=f"b:{n - 1},0,4")
    yield case("sink logits", init_sink=1)
    yield case("sink logits", init_sink=1, h=6, h_k=2, s=1)

    for h, h_k, s in ((4, 2, m), (6, 2, m), (5, 1, m + 1), (14, 2, 1)):
        yield case("GQA ratio", h=h, h_k=h_k, s=s)
    yield case("layout", iperm=0, operm=0, h=3)
    yield case("layout", iperm=0, h=3)
    yield case("layout", vlayout="c", s_k=n + 1)

    ragged: Flags
    ragged = {"mode": 1, "b": 4, "s": (m + 1, 0, 1, m), "s_k": (n - 1, n, 0, 2 * n + 1)}
    yield case("ragged batch", **ragged)
    yield case("ragged batch", **ragged, mask="b")
    yield case("NaN in padding", "nan_gaps", s=m + 1, s_k=n + 1)
    yield case("NaN in padding", kv_eff_lens=(n + 1, 1))
    yield case("NaN in padding", q_eff_lens=(1, m - 1), kv_eff_lens=(0, 2 * n - 1))
    yield case("NaN in padding", **ragged, s_qpad=m + 8, s_kpad=3 * n)
    for page in (1, 16, 2 * n):
        yield case("NaN in padding", page_block_size=page, s_k=2 * n + 1)

    yield case("peaked scores", scale_s=4 / math.isqrt(d), s_k=4 * n)
    # Scores of about 200: beyond what exp can hold in float32, either way.
    for twist in ("high_scores", "low_scores"):
        yield case("peaked scores", twist, scale_s=128 / d, s_k=n + 1)
    yield case("peaked scores", "rising_scores", scale_s=32 / d, s_k=6 * n)

    yield case("fp8 range", qscale="pt")
    yield case("fp8 range", qscale="pt", init="3")

    yield case("offsets over 32 bits", "far_apart", b=FAR_BATCH, h=1, s_k=n)
    for page in (16, 2 * n):
        yield case("offsets over 32 bits", "far_apart", page_block_size=page)

    terms: Flags
    for terms in ({"bias": "e"}, {"bias": "a"}, {"logits_soft_cap": 3}, {"p_drop": 0.25}):
        yield case("score terms", s=m + 1, s_k=n + 1, **terms)
    for splits, s_k in ((2, 4 * n), (5, n + 1)):
        yield case("split keys", s=1, s_k=s_k, num_splits=splits)


def mixed_cases(edges: list[Case], seed: int) -> Iterator[Case]:
    """Without end, the shape of one edge with the features of two others."""
    generator = random.Random(seed)
    for number in itertools.count(1):
        shape, *others = generator.choices(edges, k=3)
        flags = dict(shape.flags)
        for other in others:
            flags |= {name: value for name, value in other.flags.items() if name not in shape.flags}
            if "h_k" in other.flags:
                flags |= {name: other.flags[name] for name in ("h", "h_k")}
        yield Case("mixed", flags | {"seed": number + generator.randrange(1000)}, shape.twist)
