"""Compile a Triton function for an AMD target, with no GPU and no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.targets import find_target

if TYPE_CHECKING:
    from workbench.launch import Launch

TYPE_NAMES = {
    "float16": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32",
    "float64": "fp64",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "float8_e4m3fnuz": "fp8e4b8",
    "float8_e5m2fnuz": "fp8e5b16",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "uint8": "u8",
    "uint16": "u16",
    "uint32": "u32",
    "uint64": "u64",
}


@dataclass(frozen=True)
class TritonBuild:
    hsaco: bytes
    assembly: str
    lds: int
    block: int

    def launch(self, grid: tuple[int, ...], args: Mapping[str, Any], **options: Any) -> "Launch":
        from workbench.kernel import load

        # Every Triton kernel ends with two scratch pointers, which these kernels never follow.
        unused = {"global_scratch": np.uint64(0), "profile_scratch": np.uint64(0)}
        x, y, z = (*grid, 1, 1)[:3]
        return load(self.hsaco).launch(
            (x, y, z), (self.block, 1, 1), {**args, **unused}, lds=self.lds, **options
        )


def build(
    function: Any,
    target: str,
    args: Mapping[str, Any],
    constants: Mapping[str, Any],
    **options: int,
) -> TritonBuild:
    """Specialise `function` on `args` as Triton's own launcher would. `options`: num_warps etc."""
    try:
        import triton
        from triton.backends.compiler import GPUTarget
        from triton.compiler import ASTSource
    except ImportError as error:
        raise WorkbenchError("this needs Triton: pip install triton") from error

    signature = dict.fromkeys(function.arg_names, "constexpr")
    hints: dict[tuple[int], list[list[object]]] = {}
    for name, value in args.items():
        position = (function.arg_names.index(name),)
        type_name = TYPE_NAMES[value.dtype.name]
        if isinstance(value, np.ndarray):
            signature[name] = f"*{type_name}"
            hints[position] = [["tt.divisibility", 16]]
            if value.nbytes < 2**31:
                hints[position].append(["tt.pointer_range", 32])
        else:
            signature[name] = type_name
            if isinstance(value, np.integer) and value % 16 == 0:
                hints[position] = [["tt.divisibility", 16]]

    wave_size = find_target(target).wave_size
    compiled = triton.compile(
        ASTSource(function, signature, dict(constants), hints),
        target=GPUTarget("hip", target, wave_size),
        options=options,
    )
    return TritonBuild(
        hsaco=compiled.asm["hsaco"],
        assembly=compiled.asm["amdgcn"],
        lds=compiled.metadata.shared,
        block=compiled.metadata.num_warps * wave_size,
    )
