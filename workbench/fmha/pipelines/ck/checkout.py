"""A tree of CK's source, known by its content."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.fmha.pipelines.ck import downloads
from workbench.fmha.pipelines.ck.products import made, place
from workbench.support.errors import WorkbenchError
from workbench.toolchain.cache import key_of

EXAMPLE = "example/ck_tile/01_fmha"
_READ = ("include", EXAMPLE)
_LANDMARKS = ("include/ck_tile", f"{EXAMPLE}/generate.py", f"{EXAMPLE}/fmha_fwd.hpp")
# CK itself, then where rocm-libraries, AITER and its wheel keep it.
_NESTINGS = (
    *("", "projects/composablekernel"),
    *("3rdparty/composable_kernel", "aiter_meta/3rdparty/composable_kernel"),
)
_SUFFIXES = (".h", ".hpp", ".inc", ".cpp", ".py")
# Templates that only an instance instantiates: the example's main file and the dispatcher do not.
_KERNELS_OWN = tuple(f"include/ck_tile/ops/fmha/{part}/" for part in ("pipeline", "kernel"))

FolderName = str | os.PathLike[str]
Edits = Mapping[str, Sequence[tuple[str, str]]]


@dataclass(frozen=True)
class Checkout:
    root: Path
    digest: str  # Of all that a build reads.
    shell_digest: str  # The same, without the kernels' and pipelines' own headers.
    generator_digest: str

    @property
    def example(self) -> Path:
        return self.root / EXAMPLE

    def check_unchanged(self) -> None:
        """What was built from other text must not be stored under these digests."""
        if checkout(self.root) != self:
            raise WorkbenchError(f"{self.root} was edited meanwhile; run this again")


def checkout(source: FolderName | None = None) -> Checkout:
    """The tree as it is now. None stands for the wheel's."""
    root = downloads.SOURCE.found() if source is None else root_of(source)
    try:
        files = {name: hashlib.sha256(_read(root, name)).digest() for name in _files(root)}
    except OSError as error:
        raise WorkbenchError(f"cannot read {error.filename}: {error.strerror}") from None

    def digest(names: Iterable[str]) -> str:
        return key_of([(name, files[name]) for name in names])

    scripts = [name for name in files if name.endswith(".py")]
    code = [name for name in files if not name.endswith(".py")]
    shell = [name for name in code if not name.startswith(_KERNELS_OWN)]
    return Checkout(root, digest(code), digest(shell), digest(scripts))


def root_of(source: FolderName) -> Path:
    given = Path(os.path.realpath(os.path.expanduser(source)))
    if not given.is_dir():
        raise WorkbenchError(f"there is no folder {os.fspath(source)}")
    for root in (given / nesting for nesting in _NESTINGS):
        if all((root / landmark).exists() for landmark in _LANDMARKS):
            return root
    lacking = next(landmark for landmark in _LANDMARKS if not (given / landmark).exists())
    raise WorkbenchError(f"{given} is not a checkout of Composable Kernel: it has no {lacking}")


def edited(edits: Edits, source: FolderName | None = None) -> Path:
    """A copy of the wheel's tree, or of `source`, in which each (old, new) has been replaced.

    A file is named by the end of its path, and each old text must stand in it exactly once. The
    folder goes wherever a checkout does: `pipeline=f"ck:qr_async@{folder}"`.
    """
    base = checkout(source)
    names = list(_files(base.root))
    texts: dict[str, str] = {}
    for ending, changes in edits.items():
        matches = [name for name in names if f"/{name}".endswith(f"/{ending}")]
        if len(matches) != 1:
            raise WorkbenchError(f"{len(matches)} files of {base.root} end in {ending}, not one")
        text = texts.get(matches[0]) or (base.root / matches[0]).read_text(encoding="utf-8")
        for old, new in changes:
            if (count := text.count(old)) != 1:
                raise WorkbenchError(f"{old!r} stands {count} times in {ending}, not once")
            text = text.replace(old, new)
        texts[matches[0]] = text

    def copy(folder: Path) -> None:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(base.root / name, folder / name)
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        base.check_unchanged()

    return made(place("edited", base.digest, base.generator_digest, sorted(texts.items())), copy)


def _read(root: Path, name: str) -> bytes:
    with open(f"{root}/{name}", "rb") as file:
        return file.read()


def _files(root: Path) -> Iterator[str]:
    for top in _READ:
        for folder, inner, names in os.walk(root / top, followlinks=True):
            inner.sort()
            within = os.path.relpath(folder, root)
            # An editor's lock file starts with a dot.
            kept = (name for name in names if name.endswith(_SUFFIXES) and name[0] != ".")
            yield from (f"{within}/{name}" for name in sorted(kept))
