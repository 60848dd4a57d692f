"""Problems from command lines of CK's and AITER's forward attention, or of `workbench run`."""

import re
from collections.abc import Mapping
from typing import Any

from workbench.experiments.sweeps.scripts import Command, commands
from workbench.fmha.problem import FLAG_NAMES, LONGEST, Problem
from workbench.fmha.problem.flags import integers, split_flags
from workbench.support.errors import WorkbenchError
from workbench.support.tables import located, warn

_DASH = "[-\u2010-\u2014\u2212]{1,2}"
FLAG = re.compile(rf"(?<![\w/]){_DASH}([A-Za-z_]\w*)=")
_OPTION = re.compile(rf"{_DASH}[A-Za-z]")
_PROGRAM = re.compile(r"(mha_fwd|fwd.exe)[^/\\]*$|^[$%]\{?(EXE|BIN)\b", re.IGNORECASE)
_OTHER_PROGRAM = re.compile(
    r"(example_(?!fmha_fwd)|bwd|backward|gemm|(conv|norm)(?![a-z]))[^/\\]*$"
)
_HOUSEKEEPING = re.compile(
    r"set|cd|echo|printf|source|\.|exit|sleep|wait|mkdir|rm|cp|mv|date|pushd|popd|true|make|ninja"
    r"|cmake|tee|grep|head|tail|awk|sed|cut|sort"
)


def whole_problem(flags: Mapping[str, Any]) -> Problem:
    """Refuses the list of lengths that CK, in batch mode, would cut to its first."""
    if str(flags.get("mode")).lower() not in ("1", "group"):
        for name in flags.keys() & {"s", "s_k"}:
            if len(set(integers(name, flags[name], -1, LONGEST))) > 1:
                raise WorkbenchError(
                    f"{name}={flags[name]!r}: write one plain number, or set mode=1 for a list; "
                    "several problems take a line each, or an axis"
                )
    return Problem(**flags)


def command_flags(cell: str, source: str) -> dict[str, str]:
    """The flags of the one command line in a table's cell."""
    found = commands(cell.replace("\\\n", " ").replace("\n", " "), "the cell")
    runs = [one for one in found if not _HOUSEKEEPING.fullmatch(one.words[0])]
    if len(runs) != 1 or not _is_run(runs[0].words):
        raise WorkbenchError(f"{cell!r:.80} is not one command line such as -b=1 -s=512")
    return _flags(runs[0].words, source)


def from_command_lines(text: str, source: str) -> list[Problem]:
    runs: list[Command] = []
    titles, last_line = [], 0
    for command in commands(text, source):
        words, line = command.words, " ".join(command.words)
        with located(f"{source}, line {command.line}"):
            if command.assigns:
                _check_assignments(words, text, source)
            elif _HOUSEKEEPING.fullmatch(words[0]) or not line.strip(",-=* "):
                if any(map(_names_a_flag, words)):
                    warn(source, f"line {command.line} is skipped, as it runs {words[0]}")
            elif _is_run(words):
                if not command.certain:
                    raise WorkbenchError(
                        "only a shell can tell what runs in a condition, function or pipe; "
                        "list the command lines, as `bash -x` prints them"
                    )
                if runs and command.line == last_line + 1 and _continues(runs[-1], command, source):
                    runs[-1].words += words
                else:
                    runs.append(command)
                last_line = command.last_line
            elif words[0] in ("break", "continue"):
                raise WorkbenchError(f"cannot read {words[0]!r}: only whole loops are followed")
            elif command.last_line == last_line and re.fullmatch(r"[./]*[a-z][^\d=$]*", line):
                if command.certain:
                    warn(source, f"{line!r:.80} is skipped, as it is no run of attention")
            elif (command.certain or line[0].isdigit()) and _is_stray(words, runs):
                _check_expanded(words[1:])
                raise WorkbenchError(f"cannot read {line!r:.80}: flags are written -name=value")
            elif command.certain and re.search(r"\d", line):
                titles.append(command.line)
    warn(source, "skipped as titles", titles)
    problems = []
    for run in runs:
        with located(f"{source}, line {run.line}"):
            problems.append(whole_problem(_flags(run.words, source)))
    return problems


def _check_assignments(words: list[str], text: str, source: str) -> None:
    for name, _, value in (word.partition("=") for word in words):
        if re.search(rf"\$[({{]*{name}\b", text):
            continue
        if name in FLAG_NAMES:
            raise WorkbenchError(f"nothing uses the variable {name}; the flag is -{name}=...")
        if not name.isupper() or name.lower() in FLAG_NAMES or FLAG.search(value):
            warn(source, f"nothing uses the variable {name}")


def _check_expanded(words: list[str]) -> None:
    for word in words:
        if re.search(r"\$|%\w+%", word):
            raise WorkbenchError(
                f"cannot read {word!r:.80}: variables are not expanded unless the file gives "
                "them a plain value"
            )


def _is_run(words: list[str]) -> bool:
    is_program = _PROGRAM.search(words[0]) and not re.match(r"\w", "".join(words[1:2]))
    return bool(is_program) or any(map(FLAG.search, words))


def _is_stray(words: list[str], runs: list[Command]) -> bool:
    """Whether a line with no flag is anything but a title."""
    options = [word.lstrip("-\u2013\u2014") for word in words if _OPTION.match(word)]
    starts_like_a_run = re.match(rf"\$|\w+=|{_DASH}\w", words[0])
    return bool(runs or starts_like_a_run or set(options) & set(FLAG_NAMES))


def _continues(above: Command, line: Command, source: str) -> bool:
    """Whether a line of bare flags is the rest of the one above, wrapped with no backslash."""
    if not FLAG.match(line.words[0]):
        return False
    names = [{name.lower() for name in FLAG.findall(" ".join(c.words))} for c in (above, line)]
    is_disjoint = not names[0] & names[1]
    signs = (line.indent > above.indent) + (not FLAG.match(above.words[0]))
    advice = "end the line above with \\ if it goes on here, or leave an empty line between"
    if signs + is_disjoint == 2:
        raise WorkbenchError(f"this may be a problem or the rest of one; {advice}")
    if is_disjoint and not signs:
        warn(f"{source}, line {line.line}", f"read as a problem of its own; {advice}")
    return signs == 2


def _flags(words: list[str], source: str) -> dict[str, str]:
    if (start := " ".join(words).find("workbench run ")) >= 0:
        words = " ".join(words)[start:].split()[2:]
        options = [w for w in words if not ((flag := FLAG.match(w)) and _is_flag(w, flag[1]))]
        if options:
            names = " ".join(word.partition("=")[0] for word in options)
            warn(source, f"only shapes are read, so these options are ignored: {names}")
        words = [word for word in words if word not in options]
    else:
        words = _after_the_program(words, source)
    _check_expanded(words)
    flags: dict[str, str] = {}
    for word in words:
        if not FLAG.match(word):
            raise WorkbenchError(f"cannot read {word!r:.80}: flags are written -name=value")
        for name, value in split_flags([word]).items():
            if flags.get(name, value) != value:
                warn(source, f"-{name}={value} replaces -{name}={flags[name]} on the same line")
            flags[name] = value
    return flags


def _is_flag(word: str, name: str) -> bool:
    return name in FLAG_NAMES or not word.startswith("--")


def _after_the_program(words: list[str], source: str) -> list[str]:
    flagged = (n for n, word in enumerate(words) if _names_a_flag(word))
    first = next(flagged, len(words))
    named = [n for n, word in enumerate(words[:first]) if _PROGRAM.search(word) and "=" not in word]
    unnamed = next((n for n, word in enumerate(words[:first]) if _OPTION.match(word)), first)
    start = named[-1] + 1 if named else unnamed
    program = words[start - 1] if start else ""
    if any(map(_OTHER_PROGRAM.search, words[start - 1 : start] if named else words[:start])):
        raise WorkbenchError(f"{program!r:.80} is not forward attention; comment its line out")
    if not named:
        _check_expanded(words[1:start])
        if re.search(r"\w\w|^\$\w", program) and program[-1] not in ":.)":
            warn(source, f"{program!r:.80} is taken to be tile_example_fmha_fwd")
    return words[start:]


def _names_a_flag(word: str) -> bool:
    """True of s=64 too, which must not pass for a part of the program's name."""
    return any(name in FLAG_NAMES for name in re.findall(r"\b([A-Za-z_]+)=", word)) or bool(
        (flag := FLAG.match(word)) and _is_flag(word, flag[1].lower())
    )
