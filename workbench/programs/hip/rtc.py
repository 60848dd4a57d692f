"""hipRTC, on the workbench's own compiler and headers."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from workbench.programs.hip import errors, gpu, host
from workbench.programs.hip.building import device_code
from workbench.programs.hip.calls import query
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.statuses import VERSION
from workbench.support.errors import WorkbenchError
from workbench.toolchain.code_object import CodeObject
from workbench.toolchain.stages import Source

TARGET_OPTION = re.compile(r"--(?:offload-arch|gpu-architecture)=(\w+).*")
BAD_INPUT = "HIPRTC_ERROR_INVALID_INPUT"


@dataclass
class Program:
    """`names` gives each name expression its symbol, once compiled."""

    source: str
    name: str
    headers: dict[str, str]
    names: dict[str, str] = field(default_factory=dict)
    code: bytes = b""
    log: str = ""


_programs = gpu.Handles[Program]("HIPRTC_ERROR_INVALID_PROGRAM")


def _texts(array: Pointer, count: int) -> list[str]:
    return [Pointer(address).text() for address in array.items(count)]


@query()
def hiprtcGetErrorString(status: int) -> int:
    return host.text(errors.name_of(status, "hiprtcResult") or "an unknown status of hipRTC")


@query()
def hiprtcVersion(major: Pointer, minor: Pointer) -> None:
    major.set(VERSION // 10_000_000)
    minor.set(VERSION // 100_000 % 100)


@query()
def hiprtcCreateProgram(
    result: Pointer, source: Pointer, name: Pointer, count: int, headers: Pointer, names: Pointer
) -> None:
    require(result and source and count >= 0 and (not count or (headers and names)), BAD_INPUT)
    files = dict(zip(_texts(names, count), _texts(headers, count), strict=True))
    require(
        all(not Path(file).is_absolute() and ".." not in Path(file).parts for file in files),
        BAD_INPUT,
        "a header's name must be a path below the source",
    )
    result.set(_programs.add(Program(source.text(), name.text() if name else "", files)))


@query()
def hiprtcDestroyProgram(handle: Pointer) -> None:
    require(handle, BAD_INPUT)
    _programs.remove(handle.get())


@query()
def hiprtcAddNameExpression(handle: int, expression: Pointer) -> None:
    require(expression, BAD_INPUT)
    require(not _programs[handle].code, "HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION")
    _programs[handle].names[expression.text()] = ""


@query()
def hiprtcCompileProgram(handle: int, count: int, options: Pointer) -> None:
    program, given = _programs[handle], _texts(options, count)
    targets = [match[1] for match in map(TARGET_OPTION.fullmatch, given) if match]
    flags = [option for option in given if not TARGET_OPTION.fullmatch(option)]
    flags += [f"-working-directory={host.working_folder()}"] if flags else []
    # A pointer to each name instantiates it, and shows its symbol.
    pointers = "".join(
        f'\nextern "C" {{ __device__ auto* wb_name_{index} = {expression}; }}'
        for index, expression in enumerate(program.names)
    )
    name = Path(program.name).stem or "program"
    source = Source(program.source + pointers, Path(host.working_folder(), f"{name}.hip"))
    try:
        with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
            for file, text in program.headers.items():
                Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, file).write_text(text, errors="surrogateescape")
            include = [folder] if program.headers else []
            target = targets[-1] if targets else gpu.state.target
            code, log = device_code(source, target, include=include, flags=flags)
    except WorkbenchError as error:
        program.log = str(error)
        raise HipError("HIPRTC_ERROR_COMPILATION") from None
    program.code, program.log = code.data, log
    program.names = {
        one: _pointee(code, f"wb_name_{index}") for index, one in enumerate(program.names)
    }


def _pointee(code: CodeObject, pointer: str) -> str:
    address = int.from_bytes(code.image(0)[code.symbols[pointer] :][:8], "little")
    return next(
        (name for name, place in code.symbols.items() if place == address), ""
    ).removesuffix(".kd")


@query()
def hiprtcGetLoweredName(handle: int, expression: Pointer, result: Pointer) -> None:
    program = _programs[handle]
    require(program.code, "HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION")
    require(
        symbol := program.names.get(expression.text(), ""), "HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID"
    )
    result.set(host.text(symbol))


@query()
def hiprtcGetProgramLogSize(handle: int, size: Pointer) -> None:
    size.set(len(_log(handle)))


@query()
def hiprtcGetProgramLog(handle: int, result: int) -> None:
    host.write(result, _log(handle))


def _log(handle: int) -> bytes:
    """As in ROCm's, its size counts no NUL at the end."""
    return _programs[handle].log.encode(errors="replace")


@query()
def hiprtcGetCodeSize(handle: int, size: Pointer) -> None:
    size.set(len(_programs[handle].code))


@query()
def hiprtcGetCode(handle: int, result: int) -> None:
    host.write(result, _programs[handle].code)
