"""The commands of a shell script, with variables and `for` loops expanded. Nothing is run."""

from __future__ import annotations

import ast
import itertools
import operator
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from workbench.support.errors import WorkbenchError

MOST_STEPS, MOST_DEPTH, LONGEST_WORD = 120_000, 40, 100_000
_CLOSERS = {"for": "done", "while": "done", "until": "done", "if": "fi", "case": "esac", "{": "}"}
_LEADERS = ("do", "then", "else", "elif")
_DECLARATIONS = ("export", "local", "readonly")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\((?!\().{0,500}?\)|`.*?`")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda left, right: abs(left) // abs(right) * (1 if left * right > 0 else -1),
}


@dataclass
class Command:
    line: int
    last_line: int
    indent: int
    words: list[str]
    quoted: list[str] = field(default_factory=list)
    certain: bool = True  # False under a condition, in a function or behind a pipe
    assigns: bool = False
    body: list[Command] = field(default_factory=list)


def commands(text: str, source: str) -> list[Command]:
    """In the order in which they would run. A value that only a shell could give keeps its $."""
    blocks = [Command(0, 0, 0, [])]
    is_script = re.search(r"(?m)(^|;)[ \t]*(do|then|esac)\b|\{ *$", text)  # or "for" is prose
    for command in _simple_commands(text, source):
        first = command.words[0] if is_script else ""
        if blocks[1:] and first == _CLOSERS[blocks[-1].words[0]]:
            blocks.pop()
            continue
        if is_script and command.words[-1].endswith("{"):
            command.words = [first := "{"]
        blocks[-1].body.append(command)
        if first in _CLOSERS:
            blocks.append(command)
        if len(blocks) > MOST_DEPTH:
            break
    if blocks[1:]:
        raise WorkbenchError(f"{source}, line {blocks[-1].line}: cannot find where this block ends")
    steps = list(itertools.islice(_follow(blocks[0].body, {}, True), MOST_STEPS + 1))
    if len(steps) > MOST_STEPS:
        raise WorkbenchError(f"{source} takes over {MOST_STEPS:,} steps to expand")
    return [command for command in steps if command.words]


def _simple_commands(text: str, source: str) -> Iterator[Command]:
    lines: list[tuple[int, int, str]] = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith(("#", "//", "```")):
            continue
        line = re.sub(r"^(\++ |\s*[-*] )?`(.*)`\s*$|^\++ (.*)", r"\2\3", line)  # Markdown; bash -x
        if lines and lines[-1][2].endswith("\\"):
            first, _, start = lines.pop()
            lines.append((first, number, f"{start[:-1]} {line}".rstrip()))
        else:
            lines.append((number, number, line.rstrip()))
    for first, last, line in lines:
        indent, certain = len(line) - len(line.lstrip()), True
        line = re.sub(r"\s#.*|\\$", "", line).strip().rstrip(", \t")
        line = re.sub(r"\$\(\(.{0,100}?\)\)", lambda match: match[0].replace(" ", ""), line)
        if any(re.search(r"\s-\w+=", inner) for inner in _SUBSTITUTION.findall(line)):
            raise WorkbenchError(f"{source}, line {first}: only a shell can tell what $(...) runs")
        line = _SUBSTITUTION.sub(lambda m: "$(" + re.sub(r"\W+", "_", m[0]).strip("_") + ")", line)
        line = re.sub(r"""(\s\d|&)?>[>&]?\s*("[^"]*"|[^\s;&|"'=-][^\s;&|"']*)""", " ", line)
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
        try:
            tokens = list(lexer)
        except ValueError:  # An apostrophe in a title. In a flag, it is refused with the value.
            tokens = line.split()
        for is_mark, group in itertools.groupby(tokens, lambda token: not token.strip(";&|")):
            words = list(itertools.dropwhile(_LEADERS.__contains__, group))
            if is_mark:
                certain = words[-1] in (";", "&") or (certain and words[-1] == "&&")
            elif words:
                quoted = re.findall('"([^"]*)"', line)
                yield Command(first, last, indent, words, quoted, certain)
                certain &= words[0] not in ("[", "[[", "test")


def _follow(body: list[Command], variables: dict[str, str], reached: bool) -> Iterator[Command]:
    for command in body:
        certain = reached and command.certain
        words = [_expand(word, variables) if "$" in word else word for word in command.words]
        split = []
        for written, word in zip(command.words, words, strict=True):
            split += word.split() if "$" in written and written not in command.quoted else [word]
        assignments = [match for word in words if (match := _ASSIGNMENT.fullmatch(word))]
        if command.body and words[0] == "for" and words[2:3] == ["in"]:
            yield replace(command, words=[])  # A step, even if the loop holds none.
            for variables[words[1]] in split[3:]:
                yield from _follow(command.body, variables, certain)
        elif command.body:
            yield replace(command, words=split[1:], certain=False)
            yield from _follow(command.body, variables, False)
        elif len(assignments) == len(words) or words[0] in _DECLARATIONS:
            variables |= {one[1]: one[2] if certain else f"${one[1]}" for one in assignments}
            yield replace(command, words=[one[0] for one in assignments], assigns=True)
        else:
            if words[0] != "echo":  # `read s` or `((s *= 2))` would change a variable
                for name in re.findall(r"(?<![-$={\w])\w+", " ".join(command.words)):
                    variables.pop(name, None)
            # A spreadsheet puts a whole line in quotes.
            split = [
                part for word in split for part in re.split(r"\s+(?=-\w+=)", word.strip()) if part
            ]
            yield replace(command, words=split, certain=certain)


def _expand(word: str, variables: dict[str, str]) -> str:
    word = re.sub(r"\$(\w+)|\$\{(\w+)\}", lambda m: variables.get(m[1] or m[2], m[0]), word)
    if len(word) > LONGEST_WORD:
        return "$?"

    def calculate(match: re.Match[str]) -> str:
        try:
            return str(_arithmetic(ast.parse(match[1], mode="eval").body, variables))
        except (SyntaxError, ValueError, LookupError, ArithmeticError):
            return match[0]

    return re.sub(r"\$\((\([^$]{1,100}?\))\)(?!\))", calculate, word)


def _arithmetic(node: ast.expr, variables: dict[str, str]) -> int:
    match node:
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_arithmetic(left, variables), _arithmetic(right, variables))
        case ast.Name(name):
            return int(variables[name])
    return int(ast.unparse(node))
