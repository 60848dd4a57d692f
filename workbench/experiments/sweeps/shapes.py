"""Problems from whatever a sweep is given: flags, tables, scripts and JSON."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from workbench.experiments.sweeps.command_lines import FLAG, from_command_lines, whole_problem
from workbench.experiments.sweeps.shape_tables import from_frame, from_table, heading_score
from workbench.fmha.problem import Problem
from workbench.support.errors import WorkbenchError
from workbench.support.tables import plain_text, read_table, warn
from workbench.toolchain.files import decode_text, normalize_text, read_bytes

Problems = Problem | str | os.PathLike[str] | pd.DataFrame | Mapping[str, object] | Iterable[object]

# What AITER's bench_models.py adds to the head sizes in model_shapes.json.
_AITER_DEFAULTS = {"prec": "bf16", "b": 1, "s": 4096, "mask": "b"}


def as_problems(problems: Problems, name: str = "problems") -> list[Problem]:
    """From a Problem, CK's flags, a path, a DataFrame or a dictionary, or a list of these."""
    if isinstance(problems, Problem):
        return [problems]
    if isinstance(problems, str) and FLAG.search(problems) and not os.path.isfile(problems):
        return _at_least_one(from_command_lines(plain_text(normalize_text(problems)), name), name)
    if isinstance(problems, str | os.PathLike):
        return read_problems(problems)
    if isinstance(problems, Mapping):
        return [whole_problem(problems)]
    if isinstance(problems, pd.DataFrame):
        return from_frame(problems, "the table")
    if isinstance(problems, Iterable) and not isinstance(problems, bytes):
        entries = [as_problems(one, f"{name}[{n}]") for n, one in enumerate(problems)]  # type: ignore[arg-type]
        return [problem for entry in entries for problem in entry]
    raise WorkbenchError(f"expected problems, CK's flags or a path, not {problems!r:.80}")


def read_problems(path: str | os.PathLike[str]) -> list[Problem]:
    """A table whose headings are CK's flags, a file of command lines, or JSON."""
    data, source = read_bytes(path), os.fspath(path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")):
        raise WorkbenchError(f"{source} is a workbook or a Parquet file; save it as CSV")
    text = plain_text(decode_text(data))
    if "\0" in text:
        raise WorkbenchError(f"{source} is not text; save it as UTF-8")
    if re.match(r'\s*(\{\s*"|\[\s*[{"])', text):
        return _at_least_one(_from_json(text, source), source)
    # Headings stand above the first flag, which may be in a column of command lines.
    flagged = re.search(rf"^(?![ \t]*#).*?{FLAG.pattern}", text, re.MULTILINE)
    above = text.count("\n", 0, flagged.end()) if flagged else None
    if table := read_table(text, source, heading_score, above):
        return _at_least_one(from_table(table), source)
    return _at_least_one(from_command_lines(text, source), source)


def _at_least_one(problems: list[Problem], source: str) -> list[Problem]:
    if not problems:
        raise WorkbenchError(
            f"{source} holds no problem: expected rows under headings such as b,h,s,d, "
            "or lines such as -b=1 -h=8 -s=512"
        )
    return problems


def _from_json(text: str, source: str) -> list[Problem]:
    """Command lines or rows in a list, one row alone, or AITER's {model: {kernel: [row]}}."""
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise WorkbenchError(f"{source} is not sound JSON: {error}") from None
    if isinstance(content, dict) and all(isinstance(one, dict) for one in content.values()):
        rows = _model_shapes(content, source)
    else:
        rows = content if isinstance(content, list) else [content]
        rows = [{"problem": row} if isinstance(row, str) else row for row in rows]
    if not all(isinstance(row, dict) for row in rows):
        raise WorkbenchError(f'{source}: each shape is an object such as {{"b": 1, "s": 512}}')
    return from_frame(pd.DataFrame(rows, dtype=object), source) if rows else []


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} stands twice in one object")
    return dict(pairs)


def _model_shapes(models: dict[str, dict[str, Any]], source: str) -> list[dict[str, Any]]:
    rows = []
    for model, kernels in models.items():
        shapes = kernels.get("mha", [])
        if not isinstance(shapes, list) or not all(isinstance(one, dict) for one in shapes):
            raise WorkbenchError(f"{source}: the mha entry of {model!r} is not a list of objects")
        for shape in shapes:
            window, sink = shape.pop("sliding_window_left", None), shape.pop("sink", False)
            mask = {} if window is None else {"mask": f"b:{window},0"}
            rows.append({**_AITER_DEFAULTS, **mask, "init_sink": sink, **shape})
    if rows:
        others = sorted({kernel for kernels in models.values() for kernel in kernels} - {"mha"})
        assumed = " ".join(f"-{name}={value}" for name, value in _AITER_DEFAULTS.items())
        left_out = f"; left out: {', '.join(others)}" if others else ""
        warn(source, f"its mha shapes get AITER's {assumed}, unless the sweep sets these{left_out}")
    return rows
