"""A Triton function, compiled with no GPU exactly as its just-in-time compiler would."""

import json
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.lib.array_utils import byte_bounds

from workbench.api.kernel import Kernel
from workbench.backends.selection import default_target
from workbench.backends.tensors import as_numpy, is_host_tensor
from workbench.support.errors import CompileError, Unsupported, WorkbenchError
from workbench.targets import Target, find_target
from workbench.toolchain.code_object import CodeObject
from workbench.toolchain.names import MOST_LISTED

if TYPE_CHECKING:
    from workbench.api.launch import Launch
    from workbench.api.static.report import Report

SCALAR_TYPES = {
    "u1": "bool",
    "i1": "bool",
    "bf16": "bfloat16",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
SCRATCH_POINTERS = ("global_scratch", "profile_scratch")


class TritonKernel(Kernel):
    """A kernel that knows its `block`, `args` and `lds`, and so needs only a grid to run."""

    def __init__(self, compiled: Any, args: dict[str, Any], bound: dict[str, Any]) -> None:
        super().__init__(CodeObject(compiled.asm["hsaco"]), assembly=compiled.asm["amdgcn"])
        self.block = (compiled.metadata.num_warps * self.info.wave_size, 1, 1)
        self.args = args | dict.fromkeys(SCRATCH_POINTERS)
        self.lds = compiled.metadata.shared
        self._bound = bound

    def report(self, block: int | Sequence[int] | None = None, lds: int = 0) -> "Report":
        return super().report(block or self.block, lds or self.lds)

    def run(
        self, grid: int | Sequence[int] | Callable[[dict[str, Any]], Sequence[int]], **options: Any
    ) -> "Launch":
        """Like `function[grid](...)`, with the options of `launch`."""
        extent = grid(self._bound) if callable(grid) else grid
        return self.launch(extent, self.block, self.args, self.lds, **options)


class TritonArray(np.ndarray[Any, Any]):
    """A NumPy array that answers what Triton and its autotuner ask of a tensor."""

    @property
    def dtype(self) -> Any:
        """Triton remembers a type by its hash, which NumPy makes equal for most 8-bit floats."""
        dtype = np.asarray(self).dtype
        return dtype.name if dtype.name.startswith("float8") else dtype

    def data_ptr(self) -> int:
        return self.ctypes.data

    def ptr_range(self) -> int:
        low, high = byte_bounds(self)
        return high - low

    def stride(self, axis: int | None = None) -> Any:
        steps = tuple(step // self.itemsize for step in self.strides)
        return steps if axis is None else steps[axis]

    def clone(self) -> Self:
        return self.copy()

    def copy_(self, source: Any) -> None:
        self[...] = source

    def zero_(self) -> None:
        self[...] = 0


def for_triton(value: Any) -> Any:
    """NumPy's arrays and scalars, also within tuples and keywords, in forms that Triton takes."""
    if type(value) is dict:
        return {name: for_triton(item) for name, item in value.items()}
    if type(value) is tuple:
        return tuple(map(for_triton, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(for_triton, value))
    if isinstance(value, np.ndarray):
        return value.view(TritonArray)
    return value.item() if isinstance(value, np.generic) else value


def scalar_argument(triton_type: str, value: Any) -> Any:
    if triton_type == "bf16":  # Triton's launcher cuts it short, and does not round.
        return np.uint16(np.float32(value).view(np.uint32) >> 16)
    with np.errstate(over="ignore"):
        return np.dtype(SCALAR_TYPES[triton_type]).type(value)


def from_triton(
    function: Any, /, *args: Any, target: str | None = None, **keywords: Any
) -> TritonKernel:
    """Compiles a `@triton.jit` function for the arguments of a call, with arrays for tensors."""
    found = find_target(default_target() if target is None else target)
    if not found.is_emulated:
        raise Unsupported(f"{target} has no AMD code object to compile to")
    try:
        import triton
    except ImportError:
        raise WorkbenchError("Triton is missing: pip install 'fmha-workbench[triton]'") from None
    function, keywords = _undecorated(function, args, keywords)
    if keywords.get("num_ctas", 1) != 1:
        raise Unsupported("num_ctas asks for clusters of workgroups, which no backend launches")
    try:
        compiled, types, bound = _compile(function, found, *for_triton((args, keywords)))
    except (TypeError, KeyError, OverflowError, ValueError) as error:
        raise WorkbenchError(f"cannot call {function.__name__} so: {error}") from error
    except OSError as error:
        raise WorkbenchError(f"cannot compile {function.__name__}: {error}") from error
    except (triton.TritonError, RuntimeError, AssertionError) as error:
        raise CompileError(str(error)) from error
    if getattr(compiled.metadata, "global_scratch_size", 0):
        raise Unsupported(f"{function.__name__} needs global scratch; launch it under wb.emulate")
    packed = {key: value for name in types for key, value in _pack(name, types[name], bound[name])}
    return TritonKernel(compiled, packed, bound)


def _undecorated(
    function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The function under `autotune` and `heuristics`, and the keywords that they would add."""
    from triton.runtime import Autotuner, Heuristics, JITFunction

    keywords = dict(keywords)
    while not isinstance(function, JITFunction):
        if isinstance(function, Autotuner):
            keywords = _configuration(function, keywords) | keywords
        elif isinstance(function, Heuristics):
            positional = dict(zip(function.arg_names, args, strict=False))
            for name, rule in function.values.items():
                try:
                    keywords[name] = (
                        keywords[name] if name in keywords else rule(positional | keywords)
                    )
                except (AttributeError, KeyError, TypeError) as error:
                    cause = f"the heuristic for {name} fails ({error!r}); give {name} yourself"
                    raise WorkbenchError(cause) from error
        else:
            kind = type(function).__name__
            raise WorkbenchError(f"from_triton takes a @triton.jit function, not a {kind}")
        function = function.fn
    return function, keywords


def _configuration(tuner: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """The one that the keywords pick out, as nothing is timed; none if they give a whole one."""
    known: list[dict[str, Any]] = [config.all_kwargs() for config in tuner.configs]
    fitting = [one for one in known if all(keywords.get(k, v) == v for k, v in one.items())]
    if len(fitting) == 1:
        return fitting[0]
    if not fitting and tuner.configs[0].kwargs.keys() <= keywords.keys():
        return {}
    listed = "; ".join(
        ", ".join(f"{name}={value!r}" for name, value in one.items())
        for one in (fitting or known)[:MOST_LISTED]
    )
    raise WorkbenchError(f"the kernel is autotuned; give keywords that choose one of: {listed}")


def _compile(
    function: Any, target: Target, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The compiled kernel, and each parameter's Triton type and value."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource, make_backend
    from triton.runtime.jit import create_function_from_signature

    gpu = GPUTarget("hip", target.name, target.wave_size)
    backend = make_backend(gpu)
    bind = create_function_from_signature(function.signature, function.params, backend)
    bound, specialization, options = bind(*args, **keywords)
    options, types, constants, hints = function._pack_args(
        backend, keywords, bound, specialization, options
    )
    source_type = ASTSource
    if function.is_gluon():
        from triton.experimental.gluon._runtime import GluonASTSource

        source_type = GluonASTSource
    source = source_type(function, types, constants, hints)
    return _past_a_bad_cache(source, target=gpu, options=options.__dict__), types, bound


def _past_a_bad_cache(source: Any, **options: Any) -> Any:
    """Triton trusts its cache to be whole and writable."""
    import triton

    try:
        compiled = triton.compile(source, **options)
        CodeObject(compiled.asm["hsaco"])
        return compiled
    except (OSError, json.JSONDecodeError, UnicodeDecodeError, WorkbenchError) as error:
        trouble = f"Triton's cache {triton.knobs.cache.dir} is damaged or full ({error})"
    with tempfile.TemporaryDirectory() as folder, triton.knobs.cache.scope():
        triton.knobs.cache.dir = folder
        compiled = triton.compile(source, **options)
    warnings.warn(f"{trouble}; delete it, or set TRITON_CACHE_DIR", stacklevel=1)
    return compiled


def _pack(name: str, triton_type: Any, value: Any) -> Iterator[tuple[str, Any]]:
    """The run-time arguments that one parameter becomes."""
    if isinstance(triton_type, tuple):
        for index, (item_type, item) in enumerate(zip(triton_type, value, strict=True)):
            yield from _pack(f"{name}[{index}]", item_type, item)
    elif isinstance(value, np.ndarray):
        yield name, np.asarray(value)
    elif is_host_tensor(value):
        yield name, as_numpy(name, value)
    elif triton_type in SCALAR_TYPES:
        yield name, scalar_argument(triton_type, value)
    elif triton_type != "constexpr":
        advice = "give an array" if triton_type[0] == "*" else "launch it under wb.emulate"
        raise Unsupported(f"the argument {name} has the Triton type {triton_type}; {advice}")
