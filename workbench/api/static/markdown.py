"""Tables as Markdown that also reads well in a terminal. Text stays text."""

import re

import pandas as pd


def escape(value: object) -> str:
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
    # An underscore between two letters or digits cannot start emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def table(frame: pd.DataFrame, most_rows: int | None = None) -> str:
    if frame.empty:
        return "None."
    shown = frame if most_rows is None else frame.head(most_rows)
    columns = []
    for name in shown.columns:
        is_number = all(not isinstance(value, str) for value in shown[name])
        cells = [escape(name), *(_cell(value, name == "change") for value in shown[name])]
        width = max(3, *map(len, cells))
        cells.insert(1, "-" * (width - 1) + (":" if is_number else "-"))
        columns.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in cells])
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    if len(shown) < len(frame):
        lines.append(f"\n... and {len(frame) - len(shown):,} more.")
    return "\n".join(lines)


def fenced(lines: list[str], language: str) -> str:
    text = "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line) for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _cell(value: object, signed: bool) -> str:
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        sign = "+" if signed and value else ""
        return f"{value:{sign},.0f}" if value % 1 == 0 else f"{value:{sign},.4g}"
    return escape(value)
