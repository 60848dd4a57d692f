"""Problems from a table of shapes or a file of CK command lines, however it was saved."""

from __future__ import annotations

import csv
import difflib
import io
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pandas as pd

from workbench.experiments.store.columns import RESULT_COLUMNS
from workbench.fmha.problem import FLAG_NAMES, Problem
from workbench.support.errors import WorkbenchError
from workbench.toolchain.files import decode_text, read_bytes

Problems = Problem | str | os.PathLike[str] | pd.DataFrame | Mapping[str, object] | Iterable[object]

_OTHER_NAMES = {
    "prec": "dtype precision data_type",
    "b": "batch batch_size bs",
    "h": "heads nhead nheads num_heads h_q hq nhead_q",
    "h_k": "kv_heads nhead_k nheads_k num_kv_heads hk h_kv hkv",
    "s": "seqlen seq_len seqlen_q s_q sq",
    "s_k": "seqlen_k seqlen_kv s_kv sk",
    "d": "head_dim headdim head_size hdim hdim_q",
    "d_v": "head_dim_v headdim_v hdim_v dv",
    "problem": "flags args command_line",
    "causal": "is_causal",
}
_HEADINGS = {name: name for name in FLAG_NAMES} | {
    other: name for name, others in _OTHER_NAMES.items() for other in (name, *others.split())
}
_REMARK = re.compile(r"(name|note|comment|remark|label|model|id|index|unnamed)s?(_|$)")
# Ignoring a column with such a name would run another problem than the one that was meant.
_ABOUT_THE_SHAPE = re.compile(
    r"seq|len|ctx|head|dim|batch|mask|causal|window|sink|bias|alibi|drop|scale|layout|type|page"
    r"|target|pipeline|^[a-z]{1,2}(_|$)"
)
_REQUIRED = ("prec", "b", "h", "s", "d")
_LISTS = ("s", "s_k", "s_qpad", "s_kpad", "q_eff_lens", "kv_eff_lens")
_REALS = ("scale_s", "logits_soft_cap", "p_drop")
_SPELLINGS = {"yes": "1", "true": "1", "no": "0", "false": "0", "none": "0"}
_PRECISIONS = {"float16": "fp16", "half": "fp16", "bfloat16": "bf16", "float32": "fp32"}
_FLAG = re.compile(r"""(?:^|[\s"'])[-\u2010-\u2014\u2212]{1,2}[A-Za-z_]\w*=""")
_SHELL = re.compile(r"(?:set|cd|export|echo|source|exit|sleep|wait)\b|[A-Z_][A-Z0-9_]+=\S*$|```")
_AFTER_COMMAND = re.compile(r"\s(?:\d?>|&|\|).*|[;,\s]+$")
_BETWEEN_COMMANDS = re.compile(r";\s|&&|\s&\s")
# Not a comment, though it looks like one: #DIV/0!, #N/A, or the #### of too narrow a column.
_SPREADSHEET_ERROR = re.compile(r"#(?:[A-Z/0]+[!?]|N/A\b|###+[,;\t])")


def as_problems(problems: Problems, name: str = "problems") -> list[Problem]:
    """From a Problem, CK's flags, a path, a DataFrame or a dictionary, or a list of these."""
    if isinstance(problems, Problem):
        return [problems]
    if isinstance(problems, str) and _FLAG.search(problems):
        return list(_from_commands(problems, f"{name}, line"))
    if isinstance(problems, str | os.PathLike):
        return read_problems(problems)
    if isinstance(problems, Mapping):
        return [Problem(**problems)]
    if isinstance(problems, pd.DataFrame):
        cells = problems.astype(object).where(problems.notna(), "").to_numpy()
        rows = [(number, list(map(str, row))) for number, row in enumerate(cells)]
        return list(_from_table(list(map(str, problems.columns)), rows, "row"))
    if isinstance(problems, Iterable) and not isinstance(problems, bytes):
        entries = [as_problems(one, f"{name}[{n}]") for n, one in enumerate(problems)]  # type: ignore[arg-type]
        return [problem for entry in entries for problem in entry]
    raise WorkbenchError(f"expected problems, CK's flags or a path, not {problems!r:.80}")


def read_problems(path: str | os.PathLike[str]) -> list[Problem]:
    """A CSV file whose headings are CK's flags, or a file with a command line on each line."""
    data, place = read_bytes(path), f"{os.fspath(path)}, line"
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")):
        raise WorkbenchError(f"{os.fspath(path)} is a workbook or a Parquet file; save it as CSV")
    text = unicodedata.normalize("NFKC", decode_text(data))
    text = re.sub("[\ufeff\u200b\x1a]", "", text).replace("\u2212", "-")
    if "\0" in text:
        raise WorkbenchError(f"{os.fspath(path)} is not text; save it as UTF-8")
    if table := _find_table(text):
        problems = list(_from_table(*table, place))
    else:
        problems = list(_from_commands(text, place))
    if not problems:
        raise WorkbenchError(
            f"{os.fspath(path)} holds no problem: expected rows under headings such as b,h,s,d, "
            "or lines such as -b=1 -h=8 -s=512"
        )
    return problems


@contextmanager
def _located(place: str, number: int) -> Iterator[None]:
    try:
        yield
    except WorkbenchError as error:
        raise WorkbenchError(f"{place} {number}: {error}") from None


def _from_commands(text: str, place: str) -> Iterator[Problem]:
    command, started = "", False
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = line.strip()
        if line.startswith(("#", "//")):
            continue
        command += " " + line.removesuffix("\\")
        if line.endswith("\\"):
            continue
        whole, command = re.sub(r"\s#.*", "", command).strip(), ""
        is_title = not (started or _FLAG.search(whole) or re.match(r"-\w|\w+=|\$\S", whole))
        if is_title or not whole.strip(",;-= ") or (_SHELL.match(whole) and not _is_chained(whole)):
            continue
        started = True
        with _located(place, number):
            for part in _BETWEEN_COMMANDS.split(whole):
                if _FLAG.search(part) or part == whole:
                    yield Problem.from_flags(_AFTER_COMMAND.sub("", part))


def _is_chained(line: str) -> bool:
    return any(_FLAG.search(part) for part in _BETWEEN_COMMANDS.split(line)[1:])


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _find_table(text: str) -> tuple[list[str], list[tuple[int, list[str]]]] | None:
    """The first line that reads as headings, under whichever delimiter recognises most of it."""
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if _FLAG.search(line) and not line.lstrip().startswith("#"):
            return None
        readings = [(mark, _cells(line, mark)) for mark in ",;\t| "]
        mark, cells = max(readings, key=lambda reading: _recognised(reading[1]))
        filled = [cell for cell in map(_heading, cells) if cell and not _REMARK.match(cell)]
        # A title may hold a heading or two by chance; the headings hold little else.
        enough = _recognised(cells) > len(filled) / 2 or (mark != " " and _recognised(cells) > 2)
        if enough and not (mark == " " and line.lstrip().startswith("#")):
            below = list(enumerate(lines[number:], number + 1))
            if _heading(cells[0]) not in _HEADINGS:
                _warn_of_numbered_rows(below)
            return cells, list(_rows(below, mark))
    return None


def _warn_of_numbered_rows(lines: Sequence[tuple[int, str]]) -> None:
    """Under a column of names, "#2" may be a name or a row that was commented out."""
    if numbers := [str(number) for number, line in lines if re.match(r"#\d", line)]:
        warnings.warn(f"skipped as comments: lines {', '.join(numbers)}", stacklevel=1)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not _SPREADSHEET_ERROR.match(line.lstrip())


def _recognised(cells: Sequence[str]) -> int:
    return sum(_heading(cell) in _HEADINGS for cell in cells)


def _cells(line: str, mark: str) -> list[str]:
    return next(_rows([(0, line)], mark, comments=False), (0, []))[1]


def _rows(
    lines: Sequence[tuple[int, str]], mark: str, comments: bool = True
) -> Iterator[tuple[int, list[str]]]:
    kept = [(n, line) for n, line in lines if not (comments and _is_comment(line))]
    text = "".join(f"{line.strip() if mark == ' ' else line}\n" for _, line in kept)
    reader = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
    try:
        for cells in reader:
            yield kept[reader.line_num - 1][0], [cell.strip() for cell in cells]
    except csv.Error as error:
        raise WorkbenchError(f"line {kept[reader.line_num - 1][0]}: {error}") from None


def _from_table(
    headings: Sequence[str], rows: Iterable[tuple[int, list[str]]], place: str
) -> Iterator[Problem]:
    names = _column_names(headings, place)
    for number, cells in rows:
        is_rule = all(re.fullmatch(r":?-*:?|```", cell) for cell in cells)
        if is_rule or list(map(_heading, cells)) == list(map(_heading, headings)):
            continue
        with _located(place, number):
            if any(cells[len(names) :]):
                raise WorkbenchError(
                    f"{len(cells)} cells under {len(names)} headings; quote values with commas"
                )
            cells = [*cells, *[""] * (len(names) - len(cells))]
            pairs = zip(names, cells, strict=False)
            yield _problem({name: cell.removeprefix("'") for name, cell in pairs if name})


def _column_names(headings: Sequence[str], place: str) -> list[str | None]:
    """The flag that each column sets, or None for remarks and for the results of a sweep."""
    words = [_heading(heading) for heading in headings]
    while words and not words[-1]:
        words.pop()
    if "problem" in words and "status" in words:
        return [word if word == "problem" else None for word in words]
    names: list[str | None] = []
    source = "the table" if place == "row" else place.removesuffix(", line")
    for heading, word in zip(headings, words, strict=False):
        if word in _HEADINGS and _HEADINGS[word] in names:
            raise WorkbenchError(f"{source}: two columns give {_HEADINGS[word]}")
        is_remark = not word or word in RESULT_COLUMNS or _REMARK.match(word)
        if word not in _HEADINGS and not is_remark:
            unknown = f"{source}: the column {heading!r} is none of CK's flags"
            if _ABOUT_THE_SHAPE.search(word) or difflib.get_close_matches(word, _HEADINGS, 1, 0.7):
                raise WorkbenchError(
                    f"{unknown}; rename it to one (b, h, h_k, s, s_k, d, d_v, prec, mask, ...), "
                    "or to 'note' to have it ignored"
                )
            warnings.warn(f"{unknown}, and is ignored", stacklevel=1)
        names.append(_HEADINGS.get(word))
    return names


def _problem(cells: dict[str, str]) -> Problem:
    for name in (*_REQUIRED, "problem"):
        if cells.get(name) == "":
            raise WorkbenchError(f"{name} is empty")
    base = Problem.from_flags(cells.pop("problem", ""))
    group = cells.get("mode", str(base.mode)).lower() in ("1", "1.0", "group")
    values = {name: _value(name, cell, group) for name, cell in cells.items() if cell}
    causal = values.pop("causal", "0")
    problem = base.replace(**values)
    if causal == "0":
        return problem
    if causal != "1" or problem.mask.active or problem.s != problem.s_k:
        raise WorkbenchError(
            f"causal={causal} is unclear here; use a mask column, with t (top-left) or b"
        )
    return problem.replace(mask="t")


def _value(name: str, cell: str, group: bool) -> str:
    """A cell as CK would spell it. A number that could be read two ways is refused."""
    if name == "jsonfile":
        return cell
    cell = cell.lower()
    if name in _REALS:
        return cell.replace(",", ".")
    if name == "prec":
        return _PRECISIONS.get(cell.removeprefix("torch."), cell)
    if name.endswith("_eff_lens") or (group and name in _LISTS):
        if re.search(r",0\d", cell):
            raise WorkbenchError(f"{name}={cell!r} is a list here; drop its thousands separators")
        return cell.removesuffix(".0")
    # 128,256 may be two lengths, which 1,024 and 131,072 are not.
    if re.fullmatch(r"[1-9]\d?(,\d{3})+|[1-9]\d\d,0\d\d|[1-9]\d{0,2}([ ']\d{3})+", cell):
        return re.sub(r"\D", "", cell)
    if match := re.fullmatch(r"(\d)\.?(\d*)e\+?(\d{1,2})", cell):
        first, decimals, exponent = match[1], match[2], int(match[3])
        if len(decimals) < exponent:
            raise WorkbenchError(f"{name}={cell!r} may have been rounded; write all its digits")
        if not decimals[exponent:].strip("0"):
            return first + decimals[:exponent]
    if re.fullmatch(r"-?\d+[.,]00?", cell):
        return re.split("[.,]", cell)[0]
    if name in _LISTS and "," in cell:
        raise WorkbenchError(f"{name}={cell!r}: write one plain number, or set mode=1 for a list")
    return _SPELLINGS.get(cell, cell)
