"""Makes a failing case as small and as plain as it can be while it fails in the same way."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from workbench.experiments.hard.edges import Case, Flags
from workbench.fmha.problem.masks import NO_LIMIT, Mask

_SIZES = ("b", "h", "s", "s_k")
_LENGTHS = ("s", "s_k", "s_qpad", "s_kpad", "q_eff_lens", "kv_eff_lens")


def shrink(case: Case, still_fails: Callable[[Case], bool], pinned: Collection[str]) -> Case:
    """Takes the first simpler case that still fails, until there is none."""
    tried: set[str] = set()
    while True:
        for simpler in _simpler_cases(case):
            keeps_pins = all(simpler.flags.get(name) == case.flags.get(name) for name in pinned)
            if keeps_pins and repr(simpler) not in tried:
                tried.add(repr(simpler))
                if still_fails(simpler):
                    case = simpler
                    break
        else:
            return case


def _simpler_cases(case: Case) -> Iterator[Case]:
    if case.twist:
        yield replace(case, twist=None)
    for simpler in (_fewer_features, _fewer_sequences, _fewer_heads, _shorter, _plainer_mask):
        yield from (replace(case, flags=flags) for flags in simpler(case.flags))


def _fewer_features(flags: Flags) -> Iterator[Flags]:
    for dropped in flags:
        if dropped not in _SIZES:
            yield {name: value for name, value in flags.items() if name != dropped}


def _fewer_sequences(flags: Flags) -> Iterator[Flags]:
    lists = {name: flags[name] for name in _LENGTHS if isinstance(flags.get(name), tuple)}
    count = int(flags["b"])
    for index in range(count if lists and count > 1 else 0):
        shorter = {name: old[:index] + old[index + 1 :] or old for name, old in lists.items()}
        yield {**flags, **shorter, "b": count - 1}
    yield from ({**flags, "b": fewer} for fewer in _below(count, 1))


def _fewer_heads(flags: Flags) -> Iterator[Flags]:
    heads = int(flags["h"])
    if "h_k" not in flags:
        yield from ({**flags, "h": fewer} for fewer in _below(heads, 1))
        return
    groups = int(flags["h_k"])
    ratio = heads // groups
    yield from ({**flags, "h": fewer * ratio, "h_k": fewer} for fewer in _below(groups, 1))
    yield from ({**flags, "h": groups * smaller} for smaller in range(1, ratio))


def _shorter(flags: Flags) -> Iterator[Flags]:
    s, s_k = flags["s"], flags["s_k"]
    if isinstance(s, int) and isinstance(s_k, int):
        # Both at once, which keeps a bottom-right diagonal where it is.
        for length in _below(min(s, s_k), 1):
            cut = min(s, s_k) - length
            yield {**flags, "s": s - cut, "s_k": s_k - cut}
    for name in _LENGTHS:
        value = flags.get(name)
        if isinstance(value, int):
            yield from ({**flags, name: length} for length in _below(value, 1))
        elif isinstance(value, tuple):
            for index, old in enumerate(value):
                for length in _below(old, 1):
                    yield {**flags, name: (*value[:index], length, *value[index + 1 :])}


def _plainer_mask(flags: Flags) -> Iterator[Flags]:
    mask = Mask.parse(flags.get("mask"))
    if mask.kind not in ("t", "b"):
        return
    masks = [replace(mask, sinks=fewer) for fewer in _below(mask.sinks, 0)]
    masks += [replace(mask, kind="t"), replace(mask, left=NO_LIMIT)]
    if mask.left != NO_LIMIT:
        masks += [replace(mask, left=narrower) for narrower in _below(mask.left, 0)]
    if mask.right != NO_LIMIT:
        masks += [replace(mask, right=narrower) for narrower in _below(mask.right, 0)]
    yield from ({**flags, "mask": plainer.flag} for plainer in masks if plainer != mask)


def _below(value: int, lowest: int) -> Iterator[int]:
    """The lowest first, then ever nearer to `value`."""
    cut = value - lowest
    while cut > 0:
        yield value - cut
        cut //= 2
