"""Copies the notebooks and the docs into a folder of your own and opens them in JupyterLab.

A file that is already there is never overwritten. Words after -- go to JupyterLab.
"""

import argparse
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from workbench.cli import outputs
from workbench.support.atomic import write_atomically
from workbench.support.errors import WorkbenchError
from workbench.toolchain.discovery import shipped_folder
from workbench.toolchain.files import read_bytes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder",
        type=outputs.folder,
        default=Path("workbench-notebooks"),
        help="default: %(default)s",
    )
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    parser.add_argument("jupyter", nargs="*", metavar="-- OPTION", help="such as -- --no-browser")


def execute(arguments: argparse.Namespace) -> int:
    folder = arguments.folder
    notebooks = sorted(shipped_folder("notebooks").glob("*.ipynb"))
    if not notebooks:
        raise WorkbenchError(f"this installation has no notebooks in {shipped_folder('notebooks')}")
    for notebook in notebooks:
        copy = folder / notebook.name
        content = notebook.read_bytes().replace(b"](../docs/", b"](docs/")
        if not os.path.exists(copy):
            write_atomically(copy, content)
        elif read_bytes(copy) != content:
            print(f"kept your {copy}; delete it to get the shipped one")
    for page in filter(Path.is_file, shipped_folder("docs").rglob("*")):
        copy = folder / "docs" / page.relative_to(shipped_folder("docs"))
        if not os.path.exists(copy):
            write_atomically(copy, page.read_bytes())
    print(f"the notebooks are in {folder}", flush=True)
    if arguments.copy_only:
        return 0
    if find_spec("jupyterlab") is None:
        raise WorkbenchError("JupyterLab is missing: pip install jupyterlab")
    first = f"--LabApp.default_url=/lab/tree/{notebooks[0].name}"
    command = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder}", first]
    os.execv(sys.executable, [*command, *arguments.jupyter])
