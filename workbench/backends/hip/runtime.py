"""Calls into the HIP runtime through hip-python, with every status checked."""

import functools
from typing import Any, NamedTuple

from workbench.support.errors import KernelFault, Unsupported, WorkbenchError

# How the runtime reports a kernel that went wrong, at whichever call comes next.
FAULTS = (
    "hipErrorIllegalAddress",
    "hipErrorLaunchFailure",
    "hipErrorLaunchTimeOut",
    "hipErrorAssert",
)


class Gpu(NamedTuple):
    ordinal: int
    name: str
    target: str


class Inventory(NamedTuple):
    """`obstacle` says why there is no GPU."""

    gpus: tuple[Gpu, ...]
    obstacle: str = ""


@functools.cache
def bindings() -> Any:
    try:
        from hip import hip
    except ImportError:
        raise Unsupported("hip-python is missing: pip install 'fmha-workbench[hip]'") from None
    return hip


def call(function: str, *arguments: Any) -> Any:
    """The function's one result, if it has one."""
    try:
        status, *results = getattr(bindings(), function)(*arguments)
    except RuntimeError as error:
        cause = "libamdhip64.so does not load" if "dlopen" in str(error) else f"{function}: {error}"
        raise Unsupported(f"{cause}; install ROCm, or set ROCM_PATH to where it is") from error
    except ValueError as error:  # a runtime newer than the bindings has statuses that they lack
        raise WorkbenchError(f"{function} failed: {error}") from error
    if status != bindings().hipError_t.hipSuccess:
        meaning = _text(bindings().hipGetErrorString(status)[1])
        kind = KernelFault if status.name in FAULTS else WorkbenchError
        raise kind(f"{function} failed with {status.name}: {meaning}")
    return results[0] if results else None


@functools.cache
def inventory() -> Inventory:
    try:
        gpus = tuple(map(_describe, range(call("hipGetDeviceCount"))))
    except WorkbenchError as error:
        return Inventory((), str(error))
    return Inventory(gpus, "" if gpus else "the HIP runtime reports no device")


def _describe(ordinal: int) -> Gpu:
    properties = call("hipGetDeviceProperties", ordinal)
    target = _text(properties.gcnArchName).partition(":")[0]  # gfx950:sramecc+:xnack-
    return Gpu(ordinal, _text(properties.name) or target, target)


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.partition("\0")[0]
