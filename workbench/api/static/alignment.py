"""Lines up two kernels' instructions, whatever registers each was given."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz.distance import Indel

from workbench.api.static.flow import Definition, Flow
from workbench.api.static.operations import PRESET, Operation

REGISTER = re.compile(r"\b([vsa])(?:\d+\b|\[(\d+):(\d+)\])|\bvcc(_lo|_hi)?\b")
ENCODING = re.compile(r"_e(32|64)\b")
# A shorter run of equal instructions may be a coincidence, and proves nothing about operands.
TRUSTED_RUN = 8


class Pair(NamedTuple):
    """`change` is "same", "removed", "added", or "rewired": the same operation on other values."""

    change: str
    old: int | None
    new: int | None


def align(old: Flow, new: Flow) -> list[Pair]:
    texts = [[_without_names(operation) for operation in flow.operations] for flow in (old, new)]
    numbers = {text: number for number, text in enumerate({*texts[0], *texts[1]})}
    spans = Indel.opcodes(*([numbers[text] for text in side] for side in texts))
    longest = max(
        (span.src_end - span.src_start for span in spans if span.tag == "equal"), default=0
    )
    trusted = {
        span.src_start + step: span.dest_start + step
        for span in spans
        if span.tag == "equal" and span.src_end - span.src_start >= min(TRUSTED_RUN, longest)
        for step in range(span.src_end - span.src_start)
    }
    rewired = set(_rewired(old, new, trusted))
    pairs: list[Pair] = []
    added: list[Pair] = []  # held back, so that a replacement reads as removals, then additions
    for span in spans:
        before, after = range(span.src_start, span.src_end), range(span.dest_start, span.dest_end)
        if span.tag == "equal":
            both = zip(before, after, strict=True)
            pairs += added + [Pair("rewired" if a in rewired else "same", a, b) for a, b in both]
            added = []
        else:
            pairs += [Pair("removed", a, None) for a in before]
            added += [Pair("added", None, b) for b in after]
    return pairs + added


def _without_names(operation: Operation) -> str:
    def kind_and_width(match: re.Match[str]) -> str:
        if match[1] is None:
            return "s:1" if match[4] else "s:2"
        return f"{match[1]}:{int(match[3]) - int(match[2]) + 1 if match[2] else 1}"

    if operation.target is not None:
        return operation.mnemonic
    return REGISTER.sub(kind_and_width, ENCODING.sub("", operation.text))


def _rewired(old: Flow, new: Flow, partner: dict[int, int]) -> Iterator[int]:
    """Matched instructions that take a value, or jump to a place, other than their partner does."""
    old_producers, new_producers, matched = old.producers(), new.producers(), set(partner.values())

    def differ(before: frozenset[Definition], after: frozenset[Definition]) -> bool:
        comparable = all(i in partner for i, _ in before) and all(i in matched for i, _ in after)
        return comparable and {(partner[i], result) for i, result in before} != after

    for a, b in partner.items():
        one, other = old.operations[a], new.operations[b]
        if (
            one.target in partner
            and other.target in matched
            and partner[one.target] != other.target
        ):
            yield a
        sources = (one.reads, other.reads, old_producers.get(a, ()), new_producers.get(b, ()))
        for register, twin, before, after in zip(*sources, strict=False):
            is_input = not before and not after and register in PRESET
            if differ(before, after) or (is_input and register != twin):
                yield a
