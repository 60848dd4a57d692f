"""Finds the instance that CK's dispatcher would call, and builds it."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.api.kernel import Kernel
from workbench.fmha.pipelines.ck import calls, generator
from workbench.fmha.pipelines.ck.compiler import FAST_EXP2, Builder, read_build
from workbench.fmha.pipelines.ck.generator import Api, Choice
from workbench.fmha.pipelines.tiles import Tile
from workbench.support.errors import Unsupported
from workbench.toolchain.code_object import CodeObject

_TILE = re.compile(r"_b(\d+(?:x\d+){5})_r(\d+x\d+x\d+)\w*?_w(\d+x\d+x\d+)")
_V3_TILE = re.compile(
    r"block_tile\s*=\s*sequence<(.*?)>.*?warp_gemm_shape\s*=\s*sequence<(.*?)>"
    r".*?block_warps\s*=\s*sequence<(.*?)>",
    re.DOTALL,
)
_V3_TUNING = (("-mllvm", "--amdgpu-disable-packed-fp32=1", "-DCK_TILE_DISABLE_PACKED_FP32=1"),)


@dataclass(frozen=True)
class Instance:
    """The files for one call of a dispatcher. The first holds the main kernel."""

    builder: Builder
    files: tuple[tuple[str, str], ...]  # The name and the text of each.
    dispatcher: str  # Its text, which knows no other instance.
    function: str
    flags: tuple[str, ...] = FAST_EXP2

    @property
    def name(self) -> str:
        return self.files[0][0]

    def device_builds(self, flags: Sequence[str] = ()) -> list[Path]:
        doing = f"compiling {{}} for {self.builder.target.name} (about a minute)"
        return [
            self.builder.device(f"{name}.cpp", text, [*self.flags, *flags], doing.format(name))
            for name, text in self.files
        ]

    def kernels(self, flags: Sequence[str] = ()) -> dict[str, Kernel]:
        return {one.name: one for folder in self.device_builds(flags) for one in _kernels(folder)}

    def host_objects(self, after: str = "", bundles: Sequence[bytes] = ()) -> list[Path]:
        """The dispatcher, and then `after`, share the first: each file reads all CK's headers."""
        return [
            self.builder.host(
                f"{name}.cpp",
                text if index else "\n".join([text, self.dispatcher, after]),
                [*self.flags, *calls.HOST_FLAGS],
                "compiling its host code",
                bundle=bundles[index] if bundles else b"",
            )
            for index, (name, text) in enumerate(self.files)
        ]

    def caller(self) -> Path:
        return calls.program(self.builder, self.host_objects(calls.caller(self.function)))


def chooser(
    builder: Builder, apis: Sequence[Api], pattern: str, receipt: int, after: str = ""
) -> Path:
    """An object file of dispatchers that print their choice among the names that match."""
    text = _choosers(builder, tuple(apis), pattern, receipt) + after
    flags = [*FAST_EXP2, *calls.HOST_FLAGS]
    doing = "compiling CK's dispatcher"
    return builder.host("chooser.cpp", text, flags, doing, builder.checkout.shell_digest)


def generated_instance(builder: Builder, choice: Choice, receipt: int) -> Instance:
    only = generator.generate_only(builder.checkout, builder.target.name, choice, receipt)
    return Instance(builder, tuple(only.instances.items()), only.dispatcher, choice.api.function)


def v3_instance(builder: Builder, prec: str, masked: bool) -> tuple[Instance, Tile]:
    """Its instances are written by hand, and belong to an example of their own."""
    name = f"fmha_fwd_v3_d128_{prec}_{'mask' if masked else 'nmask'}"
    files = [f"instances/{name}.cpp", "fmha_fwd_v3.cpp", "fmha_fwd_v3_impl.hpp"]
    paths = [builder.checkout.example / file for file in files]
    if missing := [path for path in paths if not path.exists()]:
        raise Unsupported(f"there is no {missing[0]}")
    text, dispatcher, traits = (path.read_text("utf-8", "replace") for path in paths)
    if not (shape := _V3_TILE.search(traits)):
        raise Unsupported(f"cannot read the tile in {paths[2]}")
    flags = tuple(builder.known(_V3_TUNING))
    instance = Instance(builder, ((name, text),), dispatcher, "ck_tile::fmha_fwd_v3", flags)
    return instance, _tile(shape[1], shape[3], shape[2])


def tile_in(name: str) -> Tile:
    if not (shape := _TILE.search(name)):
        raise Unsupported(f"cannot read the tile in the name {name}")
    return _tile(*shape.groups())


def _tile(*lists: str) -> Tile:
    sizes, warps, op = ([int(n) for n in re.findall(r"\d+", text)] for text in lists)
    m0, n0, k0, n1, k1, d = sizes
    return Tile(m0, n0, k0, n1, k1, d, warps[0] * warps[1] * warps[2], (op[0], op[1], op[2]))


@functools.lru_cache(maxsize=8)
def _kernels(folder: Path) -> list[Kernel]:
    built = read_build(folder)
    code = CodeObject(built.code)
    return [Kernel(code, name, built.assembly) for name in code.kernels]


@functools.lru_cache(maxsize=8)
def _choosers(builder: Builder, apis: tuple[Api, ...], pattern: str, receipt: int) -> str:
    texts = []
    for api in apis:
        patterns = [pattern, "*"] if api is generator.SPLIT else [pattern]
        every = generator.generate(builder.checkout, builder.target.name, api, patterns, receipt)
        texts.append(generator.chooser(api, every))
    return "\n".join(texts)
