import shlex

import pytest

from workbench.cli import main


@pytest.fixture
def workbench(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as refusal:
            status = refusal.code
        return status, *capfd.readouterr()

    return command
