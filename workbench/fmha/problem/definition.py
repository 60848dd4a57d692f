"""One attention problem, with the names and defaults of CK's `tile_example_fmha_fwd`."""

from __future__ import annotations

import itertools
import math
import random
import shlex
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, NamedTuple

from workbench.fmha.problem import flags
from workbench.fmha.problem.masks import Mask
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import suggestion


class ElementBytes(NamedTuple):
    inputs: float  # Q, K and V
    output: int


LONGEST = 1 << 28
ELEMENT_BYTES = {
    "fp16": ElementBytes(2, 2),
    "bf16": ElementBytes(2, 2),
    "fp32": ElementBytes(4, 4),
    "fp8": ElementBytes(1, 1),
    "fp8bf16": ElementBytes(1, 2),
    "fp8fp32": ElementBytes(1, 4),
    "mxfp8": ElementBytes(1, 4),
    "mxfp4": ElementBytes(0.5, 4),
}
# How [batch, head, row, column] lie in memory, the slowest first, by iperm or operm and vlayout.
AXIS_ORDERS = {
    (True, "r"): (0, 1, 2, 3),
    (False, "r"): (0, 2, 1, 3),
    (True, "c"): (0, 1, 3, 2),
    (False, "c"): (0, 3, 1, 2),
}
# Flags that say how to run and report, and change no tensor.
REPORTING = ("v", "warmup", "repeat", "timer", "kname", "json", "jsonfile")
_OLD_NAMES = {"squant": "qscale"}
# Each of these takes the value of another flag, unless it is given.
FOLLOWERS = {"h_k": "h", "s_k": "s", "d_v": "d"}
_BIASES = (
    *("n 0 none", "e 1 elementwise e:0 elementwise:0", "e:1 elementwise:1", "e:2 elementwise:2"),
    *("a 2 alibi a:0 alibi:0", "a:1 alibi:1"),
)


def _one_of(*spellings: str) -> Callable[[str, object], str]:
    """Each argument lists the spellings of one value, the one that we keep first."""
    table = {word: words.split()[0] for words in spellings for word in words.split()}
    return partial(flags.choice, spellings=table)


def _whole(lowest: int, highest: int = LONGEST) -> Callable[[str, object], int]:
    return partial(flags.integer, lowest=lowest, highest=highest)


def _lengths(lowest: int) -> Callable[[str, object], tuple[int, ...]]:
    return partial(flags.integers, lowest=lowest, highest=LONGEST)


def _flag(default: object, read: Callable[[str, object], object]) -> Any:
    """A field of Problem, with CK's default and the function that reads a given value."""
    return field(metadata={"default": default, "read": read})


@dataclass(frozen=True, init=False, repr=False)
class Problem:
    """Keywords are CK's flags, and take its text or Python values: `Problem(s=512, mask="t")`.

    h_k, s_k and d_v are filled in. In group mode `s` and `s_k` may be tuples; `q_lengths` and
    `k_lengths` give each sequence's real length in either mode.
    """

    prec: str = _flag("fp16", _one_of(*ELEMENT_BYTES))
    mode: int = _flag(0, lambda name, value: int(_one_of("0 batch", "1 group")(name, value)))
    b: int = _flag(2, _whole(1, 1 << 20))
    h: int = _flag(8, _whole(1, 1 << 16))
    h_k: int = _flag(-1, _whole(-1, 1 << 16))
    s: int | tuple[int, ...] = _flag(3328, _lengths(0))
    s_k: int | tuple[int, ...] = _flag(-1, _lengths(-1))
    d: int = _flag(128, _whole(1, 1 << 16))
    d_v: int = _flag(-1, _whole(-1, 1 << 16))
    s_qpad: tuple[int, ...] = _flag((), _lengths(-1))
    s_kpad: tuple[int, ...] = _flag((), _lengths(-1))
    q_eff_lens: tuple[int, ...] = _flag((), _lengths(0))
    kv_eff_lens: tuple[int, ...] = _flag((), _lengths(0))
    qscale: str = _flag("n", _one_of("n 0", "pt 1", "bs 2", "kvbs 3", "mx 4", "pb 5"))
    iperm: bool = _flag(True, flags.boolean)
    operm: bool = _flag(True, flags.boolean)
    vlayout: str = _flag("r", _one_of("r", "c"))
    scale_s: float = _flag(0.0, flags.real)
    logits_soft_cap: float = _flag(0.0, flags.real)
    bias: str = _flag("n", _one_of(*_BIASES))
    mask: Mask = _flag(Mask(), lambda _, value: Mask.parse(value))  # noqa: RUF009
    lse: bool = _flag(False, flags.boolean)
    init_sink: bool = _flag(False, lambda name, value: bool(flags.real(name, value)))
    p_drop: float = _flag(0.0, flags.real)
    drop_seed: int = _flag(1, _whole(0, 2**64 - 1))
    drop_offset: int = _flag(0, _whole(0, 2**64 - 1))
    drop_prefs: bool = _flag(False, flags.boolean)
    s_knew: int = _flag(0, _whole(-1))
    rotary_dim: int = _flag(0, _whole(0))
    rotary_interleaved: bool = _flag(True, flags.boolean)
    num_splits: int = _flag(1, _whole(0, 128))
    page_block_size: int = _flag(0, _whole(0))
    cache_batch_idx: bool = _flag(False, flags.boolean)
    pack_gqa: bool = _flag(True, flags.boolean)
    init: str = _flag("signed", _one_of("signed", "uf 1", "ui 0", "ni", "nf", "tf 2", "3"))
    seed: int = _flag(11939, _whole(0, 2**64 - 1))
    v: int = _flag(1, _whole(0, 2))
    warmup: int = _flag(5, _whole(0))
    repeat: int = _flag(20, _whole(1))
    timer: str = _flag("gpu", _one_of("gpu", "cpu"))
    kname: bool = _flag(False, flags.boolean)
    json: bool = _flag(False, flags.boolean)
    jsonfile: str = _flag("fmha_fwd.json", lambda _, value: str(value))

    def __init__(self, **given: object) -> None:
        given = {_known(name): value for name, value in given.items()}
        values = {name: _READERS[name](name, value) for name, value in (_DEFAULTS | given).items()}
        values["seed"] = flags.drawn_seed(values["seed"])
        _fill_in(values)
        self.__dict__.update(values, _given={**given, "seed": values["seed"]})
        self._check()

    @classmethod
    def from_flags(cls, command: str | Iterable[str]) -> Problem:
        """From CK's command line, with or without the program's name in front."""
        return cls(**flags.split_flags(command))

    def replace(self, **changes: object) -> Problem:
        """A changed copy. h_k, s_k and d_v keep following h, s and d unless they were given."""
        return Problem(**{**self.__dict__["_given"], **changes})

    def changed(self) -> dict[str, object]:
        """The shape, and every other flag that is not at its default."""
        values = {name: getattr(self, name) for name in _DEFAULTS}
        defaults = _DEFAULTS | {follower: values[leader] for follower, leader in FOLLOWERS.items()}
        always = ("prec", "b", "h", "s", "d")
        return {n: value for n, value in values.items() if n in always or value != defaults[n]}

    def to_flags(self, reporting: bool = True) -> str:
        """The command line of this problem; without `reporting`, only what affects the result."""
        return shlex.join(
            f"-{name}={flags.written(value)}"
            for name, value in self.changed().items()
            if reporting or name not in REPORTING
        )

    def __repr__(self) -> str:
        return f"Problem.from_flags({self.to_flags()!r})"

    @property
    def group(self) -> bool:
        return self.mode == 1

    @property
    def scale(self) -> float:
        return self.scale_s or 1 / math.sqrt(self.d)

    @property
    def fp8(self) -> bool:
        return self.prec.startswith("fp8")

    @property
    def bias_kind(self) -> str:
        """One of "none", "elementwise" and "alibi"."""
        return {"n": "none", "e": "elementwise", "a": "alibi"}[self.bias[0]]

    @property
    def bias_shape(self) -> tuple[int, int, int, int]:
        """Of an elementwise bias, as it is stored."""
        batch = self.b if self.bias == "e:2" and not self.group else 1
        return batch, 1 if self.bias == "e" else self.h, self.q_starts[-1], self.max_s_k

    @cached_property
    def q_lengths(self) -> tuple[int, ...]:
        return _repeat_last(self.q_eff_lens or self.s, self.b)

    @cached_property
    def k_lengths(self) -> tuple[int, ...]:
        lengths = list(_repeat_last(self.kv_eff_lens or self.s_k, self.b))
        listed = len(self.s) if isinstance(self.s, tuple) else 1
        if self.group and not self.s_kpad and not isinstance(self.s_k, tuple):
            # Like CK, spread the lengths that were not listed around the last, keeping their sum.
            generator = random.Random(self.seed)
            for giver in range(listed, self.b - 1, 2):
                moved = generator.randint(0, lengths[giver] // 2)
                lengths[giver] -= moved
                lengths[giver + 1] += moved
        return tuple(lengths)

    @property
    def max_s_q(self) -> int:
        """The rows that the grid must cover for each sequence."""
        return max(_repeat_last(self.s, 1) + self.q_lengths)

    @property
    def max_s_k(self) -> int:
        return max(_repeat_last(self.s_k, 1) + self.k_lengths)

    @cached_property
    def q_starts(self) -> tuple[int, ...]:
        """b + 1 row numbers: where each sequence begins (always 0 in batch mode), then the end."""
        return self._starts(self.s_qpad or self.q_lengths, self.max_s_q)

    @cached_property
    def k_starts(self) -> tuple[int, ...]:
        return self._starts(self.s_kpad or self.k_lengths, self.max_s_k)

    @property
    def features(self) -> frozenset[str]:
        """What a kernel must support to serve this problem, beyond its type and head sizes."""
        return frozenset(name for name, needed in self.needs.items() if needed)

    @property
    def needs(self) -> dict[str, object]:
        """Every feature's name, with a true value where this problem needs it."""
        return {
            "group_mode": self.group,
            "padded_lengths": self.s_qpad or self.s_kpad,
            "effective_lengths": self.q_eff_lens or self.kv_eff_lens,
            "mask": self.mask.active,
            "sink_keys": self.mask.sinks,
            "sink_logits": self.init_sink,
            "bias": self.bias_kind == "elementwise",
            "alibi": self.bias_kind == "alibi",
            "lse": self.lse,
            "dropout": self.p_drop,
            "soft_cap": self.logits_soft_cap,
            "column_major_v": self.vlayout == "c",
            "descale": self.qscale == "pt",
            "block_scales": self.qscale not in ("n", "pt"),
            "split_kv": self.num_splits > 1,
            "paged_kv": self.page_block_size,
            "cache_batch_idx": self.cache_batch_idx,
            "append_kv": self.s_knew,
            "rotary": self.rotary_dim,
        }

    @property
    def flop(self) -> int:
        """CK's count, except that each sequence has its own area: CK repeats the first one's."""
        pairs = list(zip(self.q_lengths, self.k_lengths, strict=True))
        areas = {pair: self.mask.area(*pair) for pair in set(pairs)}
        return 2 * self.h * (self.d + self.d_v) * sum(areas[pair] for pair in pairs)

    @property
    def traffic_bytes(self) -> int:
        """CK's count: Q, K, V and O once each, without bias and LSE."""
        read, stored = ELEMENT_BYTES[self.prec]
        queries = self.h * sum(self.q_lengths) * (self.d * read + self.d_v * stored)
        return int(queries + self.h_k * sum(self.k_lengths) * (self.d + self.d_v) * read)

    def _starts(self, physical: tuple[int, ...], longest: int) -> tuple[int, ...]:
        if self.group:
            return (0, *itertools.accumulate(_repeat_last(physical, self.b)))
        return (0,) * self.b + (longest,)

    def _check(self) -> None:
        if self.h_k == 0 or self.h % self.h_k:
            raise WorkbenchError(f"h_k={self.h_k} must divide h={self.h}")
        if self.d_v == 0:
            raise WorkbenchError("d_v=0: a head has at least one column")
        if not 0 <= self.p_drop < 1:
            raise WorkbenchError(f"p_drop={self.p_drop} must be at least 0 and below 1")
        if self.logits_soft_cap < 0:
            raise WorkbenchError(f"logits_soft_cap={self.logits_soft_cap} must not be negative")
        if self.qscale != "n" and "fp8" not in self.prec and self.prec != "mxfp4":
            raise WorkbenchError(f"qscale={self.qscale} needs an 8-bit prec, not {self.prec}")
        for name, real in (("s_qpad", self.q_lengths), ("s_kpad", self.k_lengths)):
            if padded := getattr(self, name):
                if not self.group:
                    raise WorkbenchError(f"{name} needs group mode (-mode=1)")
                if any(p < n for p, n in zip(_repeat_last(padded, self.b), real, strict=True)):
                    raise WorkbenchError(f"{name}={padded} is shorter than the lengths {real}")
        for name, limit in (("q_eff_lens", self.s), ("kv_eff_lens", self.s_k)):
            if effective := getattr(self, name):
                if self.group:
                    raise WorkbenchError(f"{name} needs batch mode (-mode=0)")
                if max(effective) > limit:
                    raise WorkbenchError(f"{name}={effective} exceeds the length {limit}")


_DEFAULTS = {flag.name: flag.metadata["default"] for flag in fields(Problem)}
_READERS = {flag.name: flag.metadata["read"] for flag in fields(Problem)}
FLAG_NAMES = (*_DEFAULTS, *_OLD_NAMES)


def _known(name: str) -> str:
    if name not in FLAG_NAMES:
        hint = suggestion(f"-{name}", [f"-{flag}" for flag in FLAG_NAMES])
        raise WorkbenchError(
            f"unknown flag -{name}{hint or '; the flags are ' + ', '.join(_DEFAULTS)}"
        )
    return _OLD_NAMES.get(name, name)


def _fill_in(values: dict[str, Any]) -> None:
    """Replace each -1 by what it stands for, and keep a list of lengths only where it is used."""
    for follower in ("h_k", "d_v"):
        if values[follower] == -1:
            values[follower] = values[FOLLOWERS[follower]]
    for name in ("s_qpad", "s_kpad"):
        if values[name] == (-1,):
            values[name] = ()
    for name in ("s", "s_k"):
        if not values[name]:
            raise WorkbenchError(f"{name} is empty: give at least one length")
        if not values["mode"]:
            if len(set(values[name])) > 1:
                lengths = f"{name}={flags.written(values[name])}"
                warnings.warn(f"{lengths}: as in CK, batch mode uses only the first", stacklevel=1)
            values[name] = values[name][:1]
    for name in ("s", "s_k", "s_qpad", "s_kpad", "q_eff_lens", "kv_eff_lens"):
        if len(values[name]) > values["b"]:
            raise WorkbenchError(f"{name} lists {len(values[name])} lengths, but b={values['b']}")
    if -1 in values["s_k"]:
        count = max(len(values["s"]), len(values["s_k"]))
        pairs = zip(
            _repeat_last(values["s"], count), _repeat_last(values["s_k"], count), strict=True
        )
        values["s_k"] = tuple(s if s_k == -1 else s_k for s, s_k in pairs)
    for name in ("s", "s_k"):
        if len(values[name]) == 1:
            values[name] = values[name][0]


def _repeat_last(lengths: int | tuple[int, ...], count: int) -> tuple[int, ...]:
    listed = lengths if isinstance(lengths, tuple) else (lengths,)
    return listed + listed[-1:] * (count - len(listed))


def as_problem(problem: Problem | str) -> Problem:
    if isinstance(problem, str):
        return Problem.from_flags(problem)
    if not isinstance(problem, Problem):
        raise WorkbenchError(f"expected a Problem or CK's flags, not {type(problem).__name__}")
    return problem
