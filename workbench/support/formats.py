"""What the end of a file's name promises."""

from pathlib import Path

from workbench.support.atomic import FilePath
from workbench.support.errors import WorkbenchError

# A suffix that is not here, such as .out, promises nothing.
_SUFFIXES = {
    "CSV": ".csv",
    "JSON": ".json",
    "Parquet": ".parquet .pq .parq",
    "HTML": ".html .htm",
    "gzip": ".gz",
    "text": ".txt .log",
    "another format": ".tsv .xlsx .xls .xlsm .ods .jsonl .ndjson .xml .yaml .yml .toml .md .tex "
    ".feather .arrow .orc .pkl .pickle .h5 .hdf5 .npy .npz .sqlite .zip .tar .bz2 .xz .zst "
    ".pdf .docx .png .jpg .svg .ipynb .py .sh .hip .cu .cpp .hpp .s .hsaco .co .so",
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_TEXTUAL = ("CSV", "JSON", "HTML")


def choose_format(path: FilePath, *offered: str) -> str:
    """The one of `offered` that the name promises; the first if it promises nothing."""
    suffix = Path(path).suffix.lower()
    promised = _FORMATS.get(suffix, offered[0])
    for name in offered:
        if promised == name or (promised == "text" and name in _TEXTUAL):
            return name
    endings = " or ".join(_SUFFIXES[name].split()[0] for name in offered)
    raise WorkbenchError(
        f"cannot write {path}: it would hold {' or '.join(offered)}, which {suffix} does not "
        f"mean; end the name in {endings}"
    )
