"""An edited file of shapes gives the edited meaning or a refusal, and never a third thing."""

import csv
import io
import random

import pytest

from workbench.experiments.sweeps.points import expand
from workbench.experiments.sweeps.shapes import as_problems
from workbench.fmha.problem import Problem
from workbench.support.errors import WorkbenchError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LENGTHS = [7, 64, 999, 1000, 1024, 4224, 16384, 65536, 131072, 1048576]
VALUES = {
    "prec": ["fp16", "bf16"],
    "b": [1, 3, 128, 1024],
    "h": [2, 8, 64],
    "h_k": [1, 2],
    "s": LENGTHS,
    "s_k": LENGTHS,
    "d": [64, 128, 256],
    "d_v": [64, 128],
    "mask": ["0", "t", "b:128,0", "t:1,0,2"],
    "p_drop": [0, 0.25, 0.125],
}


def typed(value, generator):
    """One of the ways in which people write the value."""
    if isinstance(value, int):
        grouped = f"{value:,}"
        forms = [grouped, *(grouped.replace(",", mark) for mark in ". '\xa0"), f"{value}.0"]
        return generator.choice([*forms, f"{value},00", f"{value:.2E}", f" {value}", str(value)])
    return generator.choice([str(value), str(value).upper(), str(value).replace(".", ",")])


def as_table(rows, generator):
    mark, names = generator.choice(",,;\t|"), generator.sample(list(rows[0]), len(rows[0]))
    # A row that leaves its note out has room for a number that a comma splits.
    lines = [[*names, "note"], *([row[name] for name in names] for row in rows)]
    if "command" not in names and generator.random() < 0.5:
        return "".join(mark.join(map(str, line)) + "\n" for line in lines)
    csv.writer(text := io.StringIO(), delimiter=mark).writerows(lines)
    return text.getvalue()


def as_commands(rows, generator):
    program, text = generator.choice(["", "$EXE ", "./bin/tile_example_fmha_fwd "]), ""
    for row in rows:
        words = [f"-{name}={value}" for name, value in row.items()]
        cut = generator.randrange(1, len(words))
        joint = generator.choice([" ", " ", "\t", " \\\n", "\n    ", "\n" if program else " "])
        text += program + " ".join(words[:cut]) + joint + " ".join(words[cut:])
        text += generator.choice(["\n", "\n\n", ";", " && ", " # -s=1\n", " > log\n"])
    return text


@pytest.mark.parametrize("form", ["table", "commands", "export"])
def test_an_edit_is_followed_or_refused(form, tmp_path):
    generator, path, followed = random.Random(form), tmp_path / "shapes", 0
    for _ in range(200):
        meant = [{n: generator.choice(v) for n, v in VALUES.items()} for _ in range(3)]
        rows = [dict(row) for row in meant]
        if form == "export":
            points = expand([Problem(**row) for row in meant], {"target": "gfx950"})
            rows = [{**point.columns(), "status": "valid"} for point in points]
            rows = [{name: row.get(name, 0) for name in [*rows[0], *VALUES]} for row in rows]
        at, name = generator.randrange(3), generator.choice(list(VALUES))
        meant[at][name] = generator.choice(VALUES[name])
        rows[at][name] = typed(meant[at][name], generator)
        order = generator.choices(range(3), k=generator.randint(1, 4))  # moved, copied, deleted
        text = (as_commands if form == "commands" else as_table)(
            [rows[n] for n in order], generator
        )
        title = generator.choice(["", "Shapes for run 3\n", "# b=9\n\n"])
        path.write_bytes((title + text).encode(generator.choice(["utf-8", "utf-16", "cp1252"])))
        try:
            found = as_problems(path)
        except WorkbenchError:
            continue
        assert found == [Problem(**meant[n]) for n in order], text
        followed += 1
    assert followed > 100
