import re
import subprocess
import sys
from pathlib import Path

import pytest

import workbench as wb
from workbench.cli import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", ROOT / "data/README.md", *ROOT.glob("docs/*.md")])
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_dead(path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\(((?:[\w./-]+\.\w+|\.\./\w+/?)?)(?:#([\w-]+))?\)", page.read_text())
    assert not [link for link in links if is_dead(*link)]


def test_the_readme_lists_every_page_and_notebook():
    readme = (ROOT / "README.md").read_text()
    listed = [path for path in PAGES + NOTEBOOKS if path.parent != ROOT]
    assert not [path for path in listed if f"({path.relative_to(ROOT)}" not in readme]


def test_each_of_the_readmes_figures_names_its_command_or_says_that_none_can():
    section = (ROOT / "README.md").read_text().partition("## Figures\n")[2].partition("\n## ")[0]
    ways = re.findall(r"\| ([^|]+) \|$", section, re.MULTILINE)[1:]
    assert ways
    for way in ways:
        if not way.startswith("No command can"):
            program, first = re.match(r"`(workbench|pytest) ([^ `]+)", way).groups()
            assert first in COMMANDS if program == "workbench" else (ROOT / first).exists()


def test_the_api_page_lists_every_public_name():
    api = (ROOT / "docs/api.md").read_text()
    assert not [name for name in wb.__all__ if f"`{name}`" not in api]


def test_the_readmes_example_finds_its_race():
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(example, names)
    assert "lds_race" in set(names["run"].findings.kind)


def test_the_readmes_program_prints_what_the_readme_shows():
    shown = re.search(r"```console\n\$ (.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    command, *lines = shown.splitlines()
    words = [sys.executable, "-m", *command.split()]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    printed = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1
    for line, expected in zip(printed, lines, strict=True):
        assert line.startswith(expected.removesuffix("..."))
