"""Turns the arguments of `kernel[grid](...)` into those of the code object, and launches it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from triton.runtime import TensorWrapper, _allocation

from workbench.api.kernel import Kernel
from workbench.api.triton_kernel import SCALAR_TYPES, scalar_argument
from workbench.backends.arguments import explicit_arguments
from workbench.programs.emulation import Emulation
from workbench.programs.triton import timing
from workbench.programs.triton.descriptors import descriptor_values
from workbench.programs.triton.memory import Pointing, lent
from workbench.support.errors import Unsupported, WorkbenchError

# A descriptor's fields have no Triton type. The code object gives their sizes.
_UNTYPED = ""


class Launcher:
    """Triton makes one for each compiled kernel."""

    def __init__(self, current: Callable[[], Emulation], source: Any, metadata: Any) -> None:
        self._current, self._metadata = current, metadata
        self._signature = {
            name if isinstance(name, str) else f"arg{name}": kind
            for name, kind in source.signature.items()
        }

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        kernel: Kernel,
        kernel_metadata: Any,
        launch_metadata: Any,
        enter_hook: Any,
        exit_hook: Any,
        *args: Any,
    ) -> None:
        metadata, emulation = self._metadata, self._current()
        if metadata.num_ctas != 1:
            raise Unsupported("num_ctas asks for clusters of workgroups, which no backend launches")
        grid = (int(x), int(y), int(z))
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if workgroups := math.prod(grid):
            typed = [*self._parameters(args, kernel_metadata), *self._scratch(workgroups, stream)]
            block = metadata.num_warps * kernel.info.wave_size
            with lent(emulation.device, _values(kernel, typed)) as loan:
                if not timing.try_out(emulation, kernel, grid, block, loan, metadata.shared):
                    emulation.launch(kernel, grid, block, loan.args, metadata.shared)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _parameters(
        self, args: tuple[Any, ...], kernel_metadata: Any
    ) -> Iterator[tuple[str, str, Any]]:
        """The name, Triton type and value of each that is left at run time."""
        layouts = iter(getattr(self._metadata, "tensordesc_meta", None) or ())

        def flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
            if isinstance(kind, tuple):
                for index, (inner, item) in enumerate(zip(kind, value, strict=True)):
                    yield from flattened(f"{name}[{index}]", inner, item)
            elif kind.startswith("tensordesc"):
                first, *rest = descriptor_values(value, next(layouts, None), kernel_metadata)
                if isinstance(first, bytes):
                    yield name, _UNTYPED, Pointing(first, value.base)
                else:
                    yield name, "*", first
                yield from ((f"{name}.{n}", _UNTYPED, field) for n, field in enumerate(rest))
            elif kind != "constexpr":
                yield name, kind, value

        if len(args) != len(self._signature):
            raise WorkbenchError(
                f"{self._metadata.name} takes {len(self._signature)} arguments, not {len(args)}"
            )
        for (name, kind), value in zip(self._signature.items(), args, strict=True):
            yield from flattened(name, kind, value)

    def _scratch(self, workgroups: int, stream: int) -> Iterator[tuple[str, str, Any]]:
        """The program's allocator serves the global scratch, as it must on a GPU."""
        size = workgroups * getattr(self._metadata, "global_scratch_size", 0)
        allocate = _allocation._allocator.get()
        scratch = allocate(size, self._metadata.global_scratch_align, stream) if size else None
        yield "global_scratch", "*", scratch
        size = workgroups * getattr(self._metadata, "profile_scratch_size", 0)
        yield "profile_scratch", "*", np.zeros(size, np.uint8) if size else None


def _values(kernel: Kernel, typed: list[tuple[str, str, Any]]) -> dict[str, Any]:
    declared = explicit_arguments(kernel.info)
    if len(declared) != len(typed):
        raise Unsupported(
            f"{kernel.name} takes {len(declared)} values, and its signature gives {len(typed)}"
        )
    values = {}
    for (name, kind, value), argument in zip(typed, declared, strict=True):
        if kind in SCALAR_TYPES:
            value = scalar_argument(kind, value)
        elif isinstance(value, int):
            value = np.dtype(f"u{argument.size}").type(value % 256**argument.size)
        elif isinstance(value, Pointing):  # Up to two dimensions need only its first part.
            value = value._replace(content=value.content[: argument.size])
        elif isinstance(value, TensorWrapper):
            value = value.base
        values[name] = value
    return values
