"""Lets CK's own host code choose an instance, and make its grids and kernel arguments."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from workbench.api.kernel import Kernel
from workbench.backends.arguments import explicit_arguments
from workbench.fmha.pipelines.ck import fields
from workbench.fmha.pipelines.ck.compiler import Builder
from workbench.fmha.pipelines.variant import Binding, Step
from workbench.model.devices import device_for
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import Target

# Zeroes what CK leaves unset, so that equal problems give equal bytes.
HOST_FLAGS = ("-O0", "-ftrivial-auto-var-init=zero")
# CK's host code is given these for pointers, which are then found in the arguments that it made.
_ADDRESSES = {name: 0x7B5A_0000_0000_0000 + (n << 40) for n, name in enumerate(fields.POINTERS)}
_POINTED = {address.to_bytes(8, "little"): name for name, address in _ADDRESSES.items()}
_LONGEST_SECONDS = 60


class Answer(NamedTuple):
    text: str

    @property
    def served(self) -> bool:
        return "wb-served" in self.text

    def check_took(self, names: Iterable[str]) -> None:
        """A field that this checkout lacks would be dropped in silence."""
        took = set(re.findall(r"wb-took (\w+)", self.text))
        if lost := [name for name in names if not took & {name, fields.SYNONYMS.get(name)}]:
            raise Unsupported(f"its arguments have no {' or '.join(lost)}")

    def steps(self, kernels: Mapping[str, Kernel], arrays: fields.Arrays) -> list[Step]:
        steps = []
        for line in re.findall(r"^wb-launch (.*)$", self.text, re.MULTILINE):
            name, *words = line.split()
            if name not in kernels:
                raise WorkbenchError(f"CK launched {name}, which its device code does not have")
            x, y, z, width, height, depth, lds = map(int, words[:7])
            data = b""
            for slot, content in zip(
                explicit_arguments(kernels[name].info), words[7:], strict=True
            ):
                data = data.ljust(slot.offset, b"\0") + bytes.fromhex(content)
            binding = Binding((x, y, z), (width, height, depth), _linked(data, arrays), lds)
            steps.append(Step(kernels[name], binding))
        return steps


def caller(dispatcher: str) -> str:
    """C++ to follow CK's text, which defines the function `dispatcher`."""
    listed = " ".join(f"WB_FIELD({name})" for name in fields.NAMES)
    return f"\n#define WB_DISPATCHER {dispatcher}\n#define WB_FIELDS {listed}\n{_own('caller.hpp')}"


def program(builder: Builder, objects: Sequence[Path]) -> Path:
    """One of the objects holds a `caller`."""
    return builder.link("call", objects, _own("recorder.cpp"))


def call(
    executable: Path,
    target: Target,
    scalars: fields.Scalars,
    pointers: Iterable[str],
    kernels: Iterable[Kernel] = (),
) -> Answer:
    values = scalars | {name: _ADDRESSES[name] for name in pointers}
    values |= {other: values[name] for name, other in fields.SYNONYMS.items() if name in values}
    values |= {"wb_target": target.name, "wb_wave_size": target.wave_size}
    values["wb_compute_units"] = device_for(target).compute_units
    for kernel in kernels:
        values[kernel.name] = ",".join(str(one.size) for one in explicit_arguments(kernel.info))
    command = [str(executable), *(f"{name}={value}" for name, value in values.items())]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_LONGEST_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise WorkbenchError(f"cannot run CK's host code: {error!s:.300}") from None
    if done.returncode:
        raise WorkbenchError(f"CK's host code failed ({done.returncode}): {done.stderr.strip()}")
    return Answer(done.stdout)


def _linked(data: bytes, arrays: fields.Arrays) -> dict[str, Any]:
    """The arguments, with each array in the place of its address."""
    args: dict[str, Any] = {}
    start = 0
    for offset in range(0, len(data), 8):
        if (field := _POINTED.get(data[offset : offset + 8])) in arrays:
            name = fields.POINTERS[field]
            args[f"bytes from {start}"] = data[start:offset]
            args[f"{name} at {offset}" if name in args else name] = arrays[field]
            start = offset + 8
    return args | {f"bytes from {start}": data[start:]}


def _own(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").replace("#pragma once", "")
