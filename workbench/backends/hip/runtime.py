"""Calls into the HIP runtime through hip-python, with every status checked."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from workbench.support.errors import KernelFault, Unsupported, WorkbenchError

# How the runtime reports a kernel that went wrong, at whichever call comes next.
FAULTS = (
    "hipErrorIllegalAddress",
    "hipErrorLaunchFailure",
    "hipErrorLaunchTimeOut",
    "hipErrorAssert",
)
_MAPPED_RUNTIME = re.compile(r" (/.*/libamdhip64[^/\n]*)$", re.MULTILINE)


class Gpu(NamedTuple):
    """`modes` are such as "xnack-". Under `workbench exec` the GPU is our emulator."""

    ordinal: int
    name: str
    target: str
    modes: tuple[str, ...] = ()
    is_emulated: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({':'.join((self.target, *self.modes))})"


class Inventory(NamedTuple):
    """`obstacle` says why there is no GPU."""

    gpus: tuple[Gpu, ...]
    obstacle: str = ""


@functools.cache
def bindings() -> Any:
    try:
        from hip import hip
    except ImportError as error:
        if error.name == "hip":
            raise Unsupported("hip-python is missing: pip install 'fmha-workbench[hip]'") from None
        raise Unsupported(f"hip-python does not load: {error}") from error
    return hip


def call(function: str, *arguments: Any) -> Any:
    """The function's one result, if it has one."""
    try:
        status, *results = getattr(bindings(), function)(*arguments)
    except RuntimeError as error:
        raise Unsupported(_why_not_loaded(function, str(error))) from error
    except ValueError as error:  # a runtime newer than the bindings has statuses that they lack
        raise WorkbenchError(f"{function} failed: {error}") from error
    if status != bindings().hipError_t.hipSuccess:
        meaning = _text(bindings().hipGetErrorString(status)[1])
        # torch would take a status that is left behind for one of its own.
        bindings().hipGetLastError()
        kind = KernelFault if status.name in FAULTS else WorkbenchError
        raise kind(f"{function} failed with {status.name}: {meaning}")
    return results[0] if results else None


@functools.cache
def inventory() -> Inventory:
    try:
        with _sharing_the_loaded_runtime():
            count = call("hipGetDeviceCount")
        gpus = tuple(map(_describe, range(count)))
    except WorkbenchError as error:
        return Inventory((), str(error))
    return Inventory(gpus, "" if gpus else "the HIP runtime reports no device")


def runtime_version() -> tuple[int, int, int]:
    number = call("hipRuntimeGetVersion")
    return number // 10**7, number // 10**5 % 100, number % 10**5


def check_one_runtime() -> None:
    if len(loaded := loaded_runtimes()) > 1:
        raise Unsupported(
            f"two HIP runtimes are loaded, {loaded[0]} and {loaded[1]}, and one does not know the "
            "other's arrays; import torch before the workbench first compiles or launches"
        )


def loaded_runtimes() -> list[Path]:
    maps = Path("/proc/self/maps")
    text = maps.read_text(errors="replace") if maps.exists() else ""
    return sorted(set(map(Path, _MAPPED_RUNTIME.findall(text))))


@contextlib.contextmanager
def on_device(ordinal: int) -> Iterator[None]:
    with Resources() as resources:
        resources.release("hipSetDevice", call("hipGetDevice"))
        call("hipSetDevice", ordinal)
        yield


def copy(to: int, source: int, size: int, direction: str) -> None:
    """`direction` is such as "HostToDevice". It waits for the kernels before it."""
    if size:
        call("hipMemcpy", to, source, size, bindings().hipMemcpyKind[f"hipMemcpy{direction}"])


class Resources(contextlib.ExitStack):
    """Releases in reverse order. After a fault every call fails, and must not hide the fault."""

    def release(self, function: str, handle: Any) -> Any:
        def leave(_kind: object, error: BaseException | None, _traceback: object) -> None:
            with contextlib.suppress(WorkbenchError) if error else contextlib.nullcontext():
                call(function, handle)

        self.push(leave)
        return handle


@contextlib.contextmanager
def _sharing_the_loaded_runtime() -> Iterator[None]:
    """torch's wheels bring a runtime of their own, and a second would not know its tensors.

    hip-python opens ROCM_PATH/lib/libamdhip64.so at its first call.
    """
    loaded, before = loaded_runtimes(), os.environ.get("ROCM_PATH")
    if loaded:
        os.environ["ROCM_PATH"] = str(loaded[0].parent.parent)
    try:
        yield
    finally:
        os.environ.pop("ROCM_PATH", None)
        os.environ.update({} if before is None else {"ROCM_PATH": before})


def _why_not_loaded(function: str, message: str) -> str:
    # hip-python formats the loader's bytes with their b'...'.
    reason = re.sub(r"""\bb(['"])(.*?)\1""", r"\2", message.partition("': ")[2] or message)
    if "dlopen" not in message:
        return f"libamdhip64.so lacks {function}, so ROCm is older than 6.0: {reason}"
    return f"libamdhip64.so does not load ({reason}); install ROCm, or set ROCM_PATH to where it is"


def _describe(ordinal: int) -> Gpu:
    try:
        properties = call("hipGetDeviceProperties", ordinal)
    except TypeError:  # Up to version 7, hip-python fills a struct of the caller's.
        call("hipGetDeviceProperties", properties := bindings().hipDeviceProp_t(), ordinal)
    target, *modes = _text(properties.gcnArchName).split(":")  # gfx950:sramecc+:xnack-
    name = _text(properties.name) or target
    return Gpu(ordinal, name, target, tuple(modes), "emulated" in name)


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.partition("\0")[0]
