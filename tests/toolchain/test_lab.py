import os
import re
import sys

import pytest

from workbench.cli import main


def test_the_notebooks_come_with_their_docs_and_options_reach_jupyter(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(os, "execv", lambda _, command: started.extend(command) or sys.exit(0))
    (tmp_path / "01-tour.ipynb").write_text("mine")
    with pytest.raises(SystemExit):
        main(["lab", "--folder", str(tmp_path), "--", "--no-browser"])
    assert started[-1] == "--no-browser"
    assert (tmp_path / "01-tour.ipynb").read_text() == "mine"
    text = "".join(notebook.read_text() for notebook in tmp_path.glob("*.ipynb"))
    links = re.findall(r"\]\(([^)#:]+\.md)", text)
    assert links and all((tmp_path / link).is_file() for link in links)
