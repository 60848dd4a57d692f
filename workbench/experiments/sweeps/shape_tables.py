"""Problems from a table with a column for each flag, or with a column of command lines."""

import difflib
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from workbench.experiments.store.columns import RESULT_COLUMNS
from workbench.experiments.sweeps.command_lines import command_flags, whole_problem
from workbench.experiments.sweeps.points import OPTIONS
from workbench.fmha.pipelines.knobs import KNOBS
from workbench.fmha.problem import FLAG_NAMES, REPORTING, Problem
from workbench.fmha.problem.definition import FOLLOWERS
from workbench.fmha.problem.flags import real, written
from workbench.support.errors import WorkbenchError
from workbench.support.tables import Table, heading_key, located, may_be_rounded, read_number, warn

_OTHER_NAMES = {
    "prec": "dtype precision data_type",
    "b": "batch batch_size bs",
    "h": "heads nhead nheads num_heads h_q hq nhead_q nheads_q q_heads q_nheads num_q_heads",
    "h_k": "kv_heads nhead_k nheads_k num_kv_heads hk h_kv hkv kv_nheads nheads_kv",
    "s": "seqlen seq_len seqlen_q s_q sq n_ctx_q",
    "s_k": "seqlen_k seqlen_kv s_kv sk n_ctx_k",
    "d": "head_dim headdim head_size hdim hdim_q dqk d_head",
    "d_v": "head_dim_v headdim_v hdim_v dv d_head_v",
    "problem": "flags args command_line",
    "command": "",
    "causal": "is_causal",
}
_HEADINGS = {name: name for name in FLAG_NAMES} | {
    other: name for name, others in _OTHER_NAMES.items() for other in (name, *others.split())
}
_HEADINGS |= {f"model_{word}": name for word, name in _HEADINGS.items() if len(word) > 3}
_NOTE = re.compile(r"(note|comment|remark|unnamed)s?(_|$)|$")
_LABEL = re.compile(r"(name|label|model|id|index)s?(_type$|_|$)")
# Ignoring a column with such a name would run another problem than the one that was meant.
_ABOUT_THE_SHAPE = re.compile(
    r"seq|len|ctx|head|dim|batch|mask|causal|window|sink|bias|alibi|drop|scale|layout|type|page"
    r"|prec|target|pipeline|^[a-z]{1,2}(_|$)"
)
_REQUIRED = ("prec", "b", "h", "s", "d")
_COMMANDS = ("problem", "command")
_HOW_IT_RAN = ("target", "pipeline", *KNOBS, *OPTIONS)
_LISTS = ("s", "s_k", "s_qpad", "s_kpad", "q_eff_lens", "kv_eff_lens")
_REALS = ("scale_s", "logits_soft_cap", "p_drop")
_SPELLINGS = {"yes": "1", "true": "1", "no": "0", "false": "0", "none": "0"}
_PRECISIONS = {"float16": "fp16", "half": "fp16", "bfloat16": "bf16", "float32": "fp32"}


def heading_score(cells: Sequence[str], delimiter: str) -> int:
    """How many cells name a flag. A title may hold one or two by chance, and scores nothing."""
    words = [word for word in map(heading_key, cells) if not _is_remark(word)]
    known = sum(word in _HEADINGS for word in words)
    return known if known > len(words) / 2 or (known > 2 and delimiter != " ") else 0


def _is_remark(word: str) -> bool:
    rest = _LABEL.sub("", word, count=1) if _LABEL.match(word) else None
    is_label = (
        rest is not None and rest not in _HEADINGS and not _ABOUT_THE_SHAPE.search(f"_{rest}")
    )
    return is_label or bool(_NOTE.match(word))


def from_frame(frame: pd.DataFrame, source: str) -> list[Problem]:
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    cells = frame.astype(object).where(frame.notna(), "").to_numpy()
    rows = {number: list(map(_cell_text, row)) for number, row in enumerate(cells)}
    return from_table(Table(source, list(map(str, frame.columns)), rows))


def _cell_text(value: object) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(str, value))  # With the space, no list reads as one number.
    return str(value).strip().removeprefix("'")


def from_table(table: Table) -> list[Problem]:
    names = _column_names(table)
    problems, notes, defaulted = [], [], set()
    for number, row in table.rows.items():
        row = row + [""] * (len(names) - len(row))
        cells = {name: cell for name, cell in zip(names, row, strict=True) if name}
        if table.delimiter and _is_note(row, cells):
            notes.append(number)
            continue
        with located(table.place(number)):
            if table.delimiter == ",":
                _check_for_split_numbers(table.headings, names, row)
            problems.append(_problem(cells, table))
        defaulted |= {name for name, cell in cells.items() if not cell}
    warn(table.source, "skipped, as they hold no shape", notes)
    if defaulted and not set(_COMMANDS) & set(names):
        warn(table.source, f"empty cells under {', '.join(sorted(defaulted))} take CK's defaults")
    return problems


def _is_note(row: list[str], cells: dict[str, str]) -> bool:
    """A second row of headings, or a sentence under the table."""
    is_prose = not any(row[1:]) and re.match(r"\W*[^\W\d]{2,}:? .*[^\W\d]{2}", row[0])
    return not any(cells.values()) or bool(is_prose and "=" not in row[0])


def _column_names(table: Table) -> list[str | None]:
    """The flag that each column sets, or None for remarks and for the results of a sweep."""
    words = list(map(heading_key, table.headings))
    names = [_HEADINGS.get(word) for word in words]
    if not any(names):
        raise WorkbenchError(f"{table.source} has no column such as b, h, s, d or problem")
    unread = []
    for index, (heading, word, name) in enumerate(zip(table.headings, words, names, strict=True)):
        if name and names.count(name) > 1:
            raise WorkbenchError(f"{table.source}: two columns give {name}")
        if not word and index and any(any(row[index : index + 1]) for row in table.rows.values()):
            unread.append(f"number {index + 1}")
        if name or word in RESULT_COLUMNS or _is_remark(word):
            continue
        # A sweep's table also says how each row ran: its target, pipeline and knobs.
        is_ours = any(one in names for one in _COMMANDS) and "target" in words
        is_near = _ABOUT_THE_SHAPE.search(word) or difflib.get_close_matches(
            word, _HEADINGS, 1, 0.7
        )
        if is_near and not (is_ours and word in _HOW_IT_RAN):
            raise WorkbenchError(
                f"{table.source}: the column {heading!r} is none of CK's flags; rename it to one "
                "(b, h, h_k, s, s_k, d, d_v, prec, mask, ...), or to 'note' to have it ignored"
            )
        unread.append(repr(heading))
    if unread:
        warn(
            table.source, f"only shapes are read, so these columns are ignored: {', '.join(unread)}"
        )
    return names


def _check_for_split_numbers(headings: list[str], names: list[str | None], row: list[str]) -> None:
    """1,024 or 0,25 with no quotes is two cells, and pushes a number into a column of notes."""
    words = list(map(heading_key, headings))
    for index, (left, right) in enumerate(pairwise(row)):
        if not (names[index] and left[-1:].isdigit() and right.isdigit()):
            continue
        is_grouped = len(left) <= 3 and len(right) == 3
        is_padded = is_grouped and right[0] == "0" and not _LABEL.match(words[index + 1])
        later = zip(words[index + 1 :], row[index + 1 :], strict=True)
        spilled = any(_NOTE.match(word) and cell.isdigit() for word, cell in later)
        takes_commas = names[index] in (*_REALS, "mask") or (
            names[index] in _LISTS and "mode" in names
        )
        if is_padded or (spilled and (is_grouped or takes_commas)):
            raise WorkbenchError(
                f"{names[index]} may be {left} or {left},{right}; quote values with commas"
            )


def _problem(cells: dict[str, str], table: Table) -> Problem:
    commands = [cells[name] for name in _COMMANDS if cells.get(name)]
    needed = _REQUIRED if commands else (*_REQUIRED, *_COMMANDS)
    if empty := [name for name in needed if cells.get(name) == ""]:
        raise WorkbenchError(f"{empty[0]} is empty")
    given = [command_flags(command, table.source) for command in commands] or [{}]
    mode = cells.get("mode") or given[0].get("mode", "0")
    group = _value("mode", mode, False, table.delimiter) in ("1", "group")
    values = {
        name: _value(name, cell, group, table.delimiter)
        for name, cell in cells.items()
        if cell and name not in _COMMANDS
    }
    causal = values.pop("causal", None)
    problem = whole_problem(given[0] | (_edits(values, given, table) if commands else values))
    if causal is None or (causal == "0" and not problem.mask.causal):
        return problem
    if causal == "1" and problem.mask.active and problem.mask.right == 0:
        return problem
    if causal != "1" or problem.mask.active or problem.s != problem.s_k:
        raise WorkbenchError(
            f"causal={causal} is unclear here; use a mask column, with t (top-left) or b"
        )
    return problem.replace(mask="t")


def _edits(values: dict[str, str], given: list[dict[str, str]], table: Table) -> dict[str, str]:
    """The cells that change a row's command line.

    A sweep's row states its shape three times: in columns, in `problem` and in `command`. So
    `command` shows which of the other two was edited.
    """
    if len(given) == 1 and "status" not in table.headings:
        for name in values.keys() & given[0].keys():
            if values[name] != given[0][name]:
                warn(table.source, f"the column {name} replaces the command line's -{name}")
        return values
    now, before = whole_problem(given[0]), whole_problem(given[-1])
    edits = {name: value for name, value in values.items() if not _shows(before, name, value)}
    differing = {
        name
        for name in {*now.changed(), *before.changed()} - {*REPORTING}
        if getattr(now, name) != getattr(before, name)
    }
    unproven = edits.keys() | (before.changed().keys() - values.keys())
    if clash := sorted(differing & unproven if given[1:] else edits):
        raise WorkbenchError(
            f"problem, command and the columns disagree on {', '.join(clash)}; "
            "delete the columns that are out of date"
        )
    for follower, leader in FOLLOWERS.items():
        if leader in edits and follower in values.keys() - edits - given[0].keys():
            warn(table.source, f"{leader} was edited, and {follower} stays as its column has it")
            edits[follower] = written(getattr(before, follower))
    return edits


def _shows(problem: Problem, name: str, value: str) -> bool:
    """Whether a sweep would write this cell for the problem."""
    shown = {"s": problem.max_s_q, "s_k": problem.max_s_k}.get(name, getattr(problem, name, None))
    return real(name, value) == shown if name in _REALS else value == written(shown)


def _value(name: str, cell: str, group: bool, delimiter: str) -> str:
    """A cell as CK would spell it. A number that could be read two ways is refused."""
    if name == "jsonfile":
        return cell
    cell = cell.lower()
    if name in _REALS:
        return cell.replace(",", ".")
    if name == "prec":
        return _PRECISIONS.get(cell.removeprefix("torch."), cell)
    if "," in cell and (name.endswith("_eff_lens") or (group and name in _LISTS)):
        return cell.replace(", ", ",")
    number = read_number(cell, delimiter, whole=True)
    if number is None or number != int(number) or (name in _LISTS and _may_be_two_lengths(cell)):
        return _SPELLINGS.get(cell, cell)
    if may_be_rounded(number):
        raise WorkbenchError(f"{name}={cell!r} may have been rounded; write all its digits")
    return str(int(number))


def _may_be_two_lengths(cell: str) -> bool:
    """As 64,128 and 100,200 may; 1,024 and 16,384 and 4,224 are one."""
    left, _, right = cell.partition(",")
    if not (left.isdecimal() and right.isdecimal()) or right[0] == "0":
        return False
    are_round = int(left) % 16 == int(right) % 16 == 0
    return (are_round or len(left) == 3) and int(left + right).bit_count() > 1
