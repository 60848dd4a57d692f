"""The spelling of `tile_example_fmha_fwd`'s flags: `-name=value` words and their values."""

import contextlib
import csv
import math
import numbers
import random
import re
import shlex
import warnings
from collections.abc import Iterable, Mapping

import numpy as np

from workbench.support.errors import WorkbenchError
from workbench.support.spelling import suggestion

_FLAG = re.compile(r"--?([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$\S|%\w+%")
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
# They choose among AITER's kernels, and leave the problem as it is.
_AITER_ONLY = ("fwd_v3", "v3_bf16_cvt", "is_v3_check")
_BOOLEANS = {"0": False, "1": True, "false": False, "true": True}


def split_flags(command: str | Iterable[str]) -> dict[str, str]:
    """The flags of a pasted command line. What stands before the first flag is the program."""
    if isinstance(command, str):
        try:
            words = shlex.split(re.sub(r"\\\r?\n", " ", command).replace("\xa0", " "))
        except ValueError as error:
            raise WorkbenchError(f"cannot split {command!r} into words: {error}") from None
    elif isinstance(command, Iterable):
        words = [str(word) for word in command]
    else:
        raise WorkbenchError(f"flags are text such as '-b=1 -s=512', not {command!r}")
    flags: dict[str, str] = {}
    has_program = False
    # A whole line in quotes arrives as one word.
    for word in (part for whole in words for part in re.split(r"\s+(?=-\w+=)", whole.strip())):
        plain = word.translate(_DASHES)
        if match := _FLAG.fullmatch(plain):
            flags[match[1].lower()] = match[2]
        elif flags or plain.startswith("-") or re.match(r"[a-z_]+=", plain):
            raise WorkbenchError(f"cannot read {word!r}: flags are written -name=value")
        elif re.match(r"\w+=-\w+=", plain) or (has_program and _VARIABLE.match(plain)):
            raise WorkbenchError(f"cannot read {word!r}: shell variables are not expanded")
        else:
            has_program |= "=" not in plain and ("fmha" in plain or bool(_VARIABLE.match(plain)))
    if words and not flags and "fmha" not in words[-1]:
        raise WorkbenchError(f"no flag in {' '.join(words)!r}: flags are written -name=value")
    for name in flags.keys() & _AITER_ONLY:
        warnings.warn(f"-{name} concerns AITER's kernels, and is ignored", stacklevel=1)
        del flags[name]
    return flags


def integer(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, str) and re.fullmatch(r"\s*[+-]?[0-9]{1,30}\s*", value):
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, numbers.Integral):
        raise WorkbenchError(f"{name}={value!r} is not a whole number")
    if not lowest <= int(value) <= highest:
        raise WorkbenchError(f"{name}={value} is outside {lowest}..{highest}")
    return int(value)


def integers(name: str, value: object, lowest: int, highest: int) -> tuple[int, ...]:
    """One number, a sequence of them, or text such as "3,5,8"."""
    if isinstance(value, str):
        if re.search(r",0\d", value):
            raise WorkbenchError(f"{name}={value!r} reads as a list; drop its thousands separators")
        value = value.split(",") if value.strip() else ()
    entries = value if isinstance(value, Iterable) else [value]
    return tuple(integer(name, entry, lowest, highest) for entry in entries)


def real(name: str, value: object) -> float:
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise WorkbenchError(f"{name}={value!r} is not a number") from None
    if not math.isfinite(number) or abs(number) > float(np.finfo(np.float32).max):
        raise WorkbenchError(f"{name}={value!r} is not a finite 32-bit number")
    return number


def boolean(name: str, value: object) -> bool:
    return _BOOLEANS[choice(name, value, {word: word for word in _BOOLEANS})]


def choice(name: str, value: object, spellings: Mapping[str, str]) -> str:
    text = str(value).strip().lower()
    if text not in spellings:
        hint = suggestion(text, spellings)
        raise WorkbenchError(f"{name}={value!r} is not one of {', '.join(spellings)}{hint}")
    return spellings[text]


def drawn_seed(value: object) -> object:
    """As in CK, seed 0 asks for a fresh one. Drawing it once lets the run be repeated."""
    with contextlib.suppress(WorkbenchError):
        integer("seed", value, 0, 0)
        return random.SystemRandom().randrange(1, 2**32)
    return value


def written(value: object) -> str:
    """A value as it follows the equals sign."""
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(int(value) if isinstance(value, bool) else value)


def plain_value(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?[0-9]{1,30}", text) else text


def axis_values(text: str) -> list[int | str]:
    """Values between commas; one that holds a comma stands in double quotes."""
    cells = next(csv.reader([" ".join(text.split())], skipinitialspace=True), [])
    return [plain_value(cell.strip()) for cell in cells if cell.strip()]


def assignments(option: str, words: Iterable[str]) -> dict[str, str]:
    """NAME=VALUE words as a dictionary."""
    values: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise WorkbenchError(f"{option} takes NAME=VALUE, not {word!r}")
        if values.setdefault(name, value) != value:
            raise WorkbenchError(f"{option} gives {name} twice: {values[name]} and {value}")
    return values
