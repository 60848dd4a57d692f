"""Answers a call: finds its function, gives it typed arguments, and records its error."""

import ctypes
import functools
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from workbench.programs.hip import gpu, header, host
from workbench.programs.hip.errors import HipError
from workbench.programs.hip.host import Pointer
from workbench.support.errors import WorkbenchError
from workbench.toolchain.names import demangle

Function = TypeVar("Function", bound=Callable[..., int | None])
PER_THREAD_SUFFIX = "_spt"  # of the calls in a program built with a default stream for each thread


class Handler(NamedTuple):
    function: Callable[..., int | None]
    outlasts_faults: bool = False


class ThisThread(threading.local):
    last_error = 0
    has_own_default_stream = False


handlers: dict[str, Handler] = {}
this_thread = ThisThread()
lock = threading.Lock()  # the GPU serves one call at a time


def call(*synonyms: str, outlasts_faults: bool = False) -> Callable[[Function], Function]:
    """Defines the call of the function's name, and others whose arguments it also takes.

    The function returns nothing on success, unless the call gives something other than a status.
    After a kernel has faulted, the call gives that fault and does not run.
    """

    def define(function: Function) -> Function:
        for name in (function.__name__, *synonyms):
            handlers[name] = Handler(function, outlasts_faults)
        return function

    return define


query = functools.partial(call, outlasts_faults=True)


def serve() -> None:
    """Until the thread ends, or until the callback that it is in returns."""
    while (message := host.next_message()).name:
        with lock:
            host.order(host.Order.FINISH, _answer(message))


def call_back(function: int, *arguments: int) -> None:
    """Runs one of the program's functions. Its other threads may make calls meanwhile."""
    host.order(host.Order.CALL, function, *arguments)
    lock.release()
    try:
        serve()
    finally:
        lock.acquire()


def _answer(message: host.Message) -> int:
    name = message.name.removesuffix(PER_THREAD_SUFFIX)
    this_thread.has_own_default_stream = name != message.name
    if name.startswith("_Z"):
        name = demangle(name).partition("(")[0]
    is_rtc = name.startswith("hiprtc")
    try:
        if name not in handlers:
            status = "HIPRTC_ERROR_INTERNAL_ERROR" if is_rtc else "NotSupported"
            raise HipError(status, "the emulated GPU lacks this call")
        function, outlasts_faults = handlers[name]
        if gpu.state.fault and not outlasts_faults:
            raise HipError(gpu.state.fault)
        return function(*_arguments(name, message)) or 0
    except HipError as raised:
        error = raised
    except MemoryError:
        error = HipError("OutOfMemory")
    except WorkbenchError as raised:
        error = HipError("Unknown", str(raised))
    except Exception:
        error = HipError("Unknown", f"a fault of the workbench:\n{traceback.format_exc()}")
    if error.reason:
        say_once(f"{name}: {error.reason}")
    if not is_rtc:
        this_thread.last_error = error.status
    return error.status


@functools.lru_cache(1000)
def say_once(text: str) -> None:
    sys.stderr.write(f"workbench: {text}\n")


def _arguments(name: str, message: host.Message) -> Iterator[Any]:
    """By the x86-64 System V ABI, for calls that take no floats. A void* is a plain number."""
    in_registers = on_stack = 0
    for kind, is_pointer in header.prototypes[name]:
        passed = header.ADDRESS if is_pointer else kind
        size = -(-ctypes.sizeof(passed) // 8) * 8
        if size <= 16 and in_registers + size <= len(message.registers):
            value = passed.from_buffer_copy(message.registers, in_registers)
            in_registers += size
        else:
            value = passed.from_buffer_copy(message.stack, on_stack)
            on_stack += size
        plain: Any = getattr(value, "value", value)
        yield Pointer.to(kind, plain) if is_pointer and kind else plain
