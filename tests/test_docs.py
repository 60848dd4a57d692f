import re
from pathlib import Path

import pytest

import workbench as wb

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


def test_the_api_page_lists_every_public_name():
    api = (ROOT / "docs/api.md").read_text()
    assert not [name for name in wb.__all__ if f"`{name}`" not in api]


def test_the_readmes_example_finds_its_race():
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(example, names)
    assert "lds_race" in set(names["run"].findings.kind)
