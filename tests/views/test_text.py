"""A kernel's name, its file's name and its source stay text wherever they are shown."""

import csv
import io
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import workbench as wb
from workbench.experiments.store.columns import tidy
from workbench.experiments.store.exports import csv_text
from workbench.views import charts, listing, markup, style, widgets

AWKWARD = r"<u>$a_$ \(x\) *y* [z](w) | &lt;"
SOURCE = f"""
template <class u> __global__ void swap(u* out) {{
  __shared__ volatile u cell[128];
  const int lane = __builtin_amdgcn_workitem_id_x();
  cell[lane] = lane; /* {AWKWARD} */
  out[lane] = cell[127 - lane]; /* {AWKWARD} */
}}
template __global__ void swap<int>(int*);
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.pieces.append(data)


def shows_as_text(html, words):
    page = Page(html)
    return words in "".join(page.pieces) and not page.tags & {"u", "int", "em", "a"}


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "<u>*y*$a_$.hip"
    path.write_text(SOURCE)
    return wb.compile(path).launch(1, 128, [np.zeros(128, np.int32)], backend="emulator")


def test_html(launch):
    assert shows_as_text(launch._repr_html_(), "<u>*y*$a_$.hip")
    source = widgets.SourceIsa(launch)
    assert shows_as_text(source.line.html, AWKWARD) and shows_as_text(source.line.html, "swap<int>")
    explorer = widgets.LdsExplorer(launch)
    explorer.picture.point(0.4, 0.8)
    assert shows_as_text(explorer.readout.value, "<u>*y*$a_$.hip")
    assert shows_as_text(widgets.WaveTimeline(launch).readout.value, "<u>*y*$a_$.hip")
    assert shows_as_text(tidy([{"status": "error", "reason": AWKWARD}])._repr_html_(), AWKWARD)


def test_no_formula_for_jupyter_to_find():
    assert all(
        len(piece) == 1 or not {*"$\\"} & {*piece} for piece in Page(markup.text(AWKWARD)).pieces
    )


def test_markdown(launch, tmp_path):
    (tmp_path / "k.hip").write_text(SOURCE)
    report = wb.compile(tmp_path / "k.hip").report().to_markdown(whole=True)
    assert shows_as_text(MarkdownIt("commonmark").enable("table").render(report), "swap<int>")


def test_figures(launch):
    assert style.png(listing.cost_chart(listing.source_lines(launch), "count"))
    names = ["_Z4swap", r"$\bad{$", AWKWARD]
    table = pd.DataFrame({"x": [1, 2, 3], **dict.fromkeys(names, 1)})
    figure = charts.bars(table, "x", names)
    assert style.png(figure) and len(figure.axes[0].get_legend().get_texts()) == 3


@pytest.mark.parametrize("name", ["=1+1", "+1", "-b=1", "@SUM(1)", "\t=1", AWKWARD, 'a,"b"\nc'])
def test_csv(name):
    table = pd.DataFrame({name: [name], "category": pd.Categorical([name])})
    headings, cells = csv.reader(io.StringIO(csv_text(table)))
    wanted = f"'{name}" if name.strip()[0] in "=+-@" else name
    assert [headings[0], *cells] == [wanted] * 3
