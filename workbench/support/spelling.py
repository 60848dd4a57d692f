"""What to say about a name that is not known."""

from collections.abc import Iterable

_LEAST_LIKENESS = 60  # of 100


def suggestion(name: object, known: Iterable[object]) -> str:
    """Such as " (did you mean qr_async?)", or nothing if no known name is near."""
    from rapidfuzz import fuzz, process

    names = [str(one) for one in known]
    nearest = process.extractOne(
        str(name), names, scorer=fuzz.ratio, processor=str.lower, score_cutoff=_LEAST_LIKENESS
    )
    return f" (did you mean {nearest[0]}?)" if nearest else ""


def unknown_name(kind: str, name: object, known: Iterable[object]) -> str:
    """The message that refuses `name`, with the nearest known name and then all of them."""
    names = [str(one) for one in known]
    kinds = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    return f"unknown {kind} {name!r}{suggestion(name, names)}; the {kinds} are {', '.join(names)}"
