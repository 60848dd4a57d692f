"""Reruns notebooks in place and keeps their outputs small: all, or those that are named."""

import base64
import io
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def with_palette(png: str) -> str:
    image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    buffer = io.BytesIO()
    image.quantize(128, Image.Quantize.FASTOCTREE).save(buffer, "png", optimize=True)
    return base64.b64encode(buffer.getvalue()).decode()


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    folder = {"metadata": {"path": path.parent}}
    NotebookClient(notebook, kernel_name="python3", record_timing=False, resources=folder).execute()
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        for data in (output.data for output in cell.get("outputs", ()) if "data" in output):
            # A saved widget has no kernel behind it; without this, viewers show its still picture.
            data.pop("application/vnd.jupyter.widget-view+json", None)
            if "image/png" in data:
                data["image/png"] = with_palette(data["image/png"])
    nbformat.write(notebook, path)
    print(f"{path}: {path.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    everything = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
    for notebook_path in [Path(name) for name in sys.argv[1:]] or everything:
        refresh(notebook_path)
