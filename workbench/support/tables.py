"""Reads a table, and the numbers in it, as a spreadsheet or a person wrote them."""

import contextlib
import csv
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from workbench.support.errors import WorkbenchError

DELIMITERS = ",;\t| "
MOST_LINES_NAMED = 8
# Not a comment, though it looks like one: #DIV/0!, #N/A, or the #### of too narrow a column.
_SPREADSHEET_ERROR = re.compile(r"#(?:[A-Z/0]+[!?]|N/A\b|###+[,;\t])")


class Table(NamedTuple):
    """`rows` has the cells by line number. A row may be shorter than the headings, never longer."""

    source: str
    headings: list[str]
    rows: dict[int, list[str]]
    delimiter: str = ""
    restarts: tuple[int, ...] = ()  # the lines that repeat the headings

    def place(self, number: int) -> str:
        return f"{self.source}, {'line' if self.delimiter else 'row'} {number}"


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    try:
        yield
    except WorkbenchError as error:
        raise WorkbenchError(f"{place}: {error}") from None


def warn(source: str, message: str, lines: Sequence[int] | None = None) -> None:
    """Says what was left out or assumed. With `lines`, it names them, and is silent if none."""
    if lines:
        more = ", ..." if len(lines) > MOST_LINES_NAMED else ""
        message += f": lines {', '.join(map(str, lines[:MOST_LINES_NAMED]))}{more}"
    if lines is None or lines:
        warnings.warn(f"{source}: {message}", stacklevel=1)


def plain_text(text: str) -> str:
    """Without wide letters, fancy spaces and invisible marks. 2¹⁰ stays: it is not 210."""
    text = re.sub("[\ufeff\u200b\x1a]", "", text).replace("\u2212", "-")
    wide = "[\xa0\u2000-\u200a\u202f\u3000\uff01-\uff5e]"
    return re.sub(wide, lambda match: unicodedata.normalize("NFKC", match[0]), text)


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.lower()).strip("_")


def read_table(
    text: str, source: str, score: Callable[[list[str], str], int], within: int | None = None
) -> Table | None:
    """The table whose headings are the first line to have a `score`, `within` so many lines.

    The delimiter is the one that scores best: a sniffer is misled by titles and decimal commas.
    """
    lines = list(enumerate(text.split("\n"), 1))
    for number, line in lines[:within]:
        marks = [mark for mark in DELIMITERS if mark != " " or not _is_comment(line)]
        readings = {mark: next(_rows([(number, line)], mark, source))[1] for mark in marks}
        mark = max(marks, key=lambda mark: score(readings[mark], mark))
        if score(readings[mark], mark):
            titles = [n for n, title in lines[: number - 1] if re.match(r"(?!\s*#).*\d", title)]
            warn(source, "skipped as titles", titles)
            return _filled(
                Table(source, [cell.strip() for cell in readings[mark]], {}, mark), lines[number:]
            )
    return None


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not _SPREADSHEET_ERROR.match(line.lstrip())


def _rows(lines: list[tuple[int, str]], mark: str, source: str) -> Iterator[tuple[int, list[str]]]:
    texts = (f"{line.strip() if mark == ' ' else line}\n" for _, line in lines)
    reader, read = csv.reader(texts, delimiter=mark, skipinitialspace=True), 0
    try:
        for cells in reader:
            yield lines[read][0], cells
            read = reader.line_num
    except csv.Error as error:
        raise WorkbenchError(f"{source}, line {lines[read][0]}: {error}") from None


def _filled(table: Table, lines: list[tuple[int, str]]) -> Table:
    mark, width = table.delimiter, len(table.headings)
    keys, restarts = list(map(heading_key, table.headings)), []
    # Under a column of names, "#2" may be a name as well as a row that was commented out.
    like_rows = [n for n, line in lines if _is_comment(line) and line.count(mark) + 1 == width > 1]
    warn(table.source, "skipped as comments", like_rows)
    for number, cells in _rows(
        [one for one in lines if not _is_comment(one[1])], mark, table.source
    ):
        inner = [line for cell in cells for line in cell.split("\n")[1:]]
        cells = [cell.strip() for cell in cells]
        if all(re.fullmatch(r":?-*:?|```", cell) for cell in cells):
            continue
        if len(cells) >= width and all(map(str.__eq__, map(heading_key, cells), keys)):
            restarts.append(number)
            continue
        with located(table.place(number)):
            if any(cells[width:]):
                raise WorkbenchError(
                    f"{len(cells)} cells under {width} headings; quote values with commas"
                )
            if any(_is_like_a_row(line, mark, width) for line in inner):
                raise WorkbenchError("a quote opens here, and takes in the rows below")
        table.rows[number] = [cell.removeprefix("'") for cell in cells[:width]]
    return table._replace(restarts=tuple(restarts))


def _is_like_a_row(line: str, mark: str, width: int) -> bool:
    numbers = sum(cell.strip().isdigit() for cell in line.split(mark))
    return line.count(mark) >= width - 2 and (numbers > 0 or "=" in line)


def read_number(text: str, delimiter: str, whole: bool = False) -> Decimal | None:
    """A cell's number, or None. `whole` says that a count is expected, so 1,024 is no fraction."""
    if len(text) > 60:
        return None
    if delimiter != ";" and "_" not in text:  # Semicolons go with decimal commas.
        with contextlib.suppress(ArithmeticError):
            return _within_reason(Decimal(text))
    from babel.numbers import parse_decimal

    readings = set()
    for locale, thousands in (("en", ","), ("de", ".")):
        with contextlib.suppress(ValueError, ArithmeticError):
            number = parse_decimal(re.sub("[ '\u2019_]", thousands, text), locale, strict=True)
            readings.add(_within_reason(number))
    numbers = sorted(number for number in readings if number is not None)
    if whole and len(numbers) > 1 and (delimiter != ";" or numbers[0] % 1):
        return numbers[-1]
    if len(numbers) > 1:
        raise WorkbenchError(f"{text!r} may be thousands or a fraction; write it with no separator")
    return numbers[0] if numbers else None


def _within_reason(number: Decimal) -> Decimal | None:
    return number if number.is_finite() and abs(number.adjusted()) < 300 else None


def may_be_rounded(number: Decimal) -> bool:
    """Whether its last digits are not written, as in a spreadsheet's 1.31E+05."""
    return int(number.as_tuple().exponent) > 0
