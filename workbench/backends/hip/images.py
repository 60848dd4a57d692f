"""What a GPU and its runtime ask of a code object's ELF header.

The fields are those of LLVM's "User Guide for AMDGPU Backend", under "Header".
"""

from collections.abc import Collection

from workbench.toolchain.code_object import CodeObject

# How an Instinct GPU starts, unless HSA_XNACK=1 is set.
USUAL_MODES = ("sramecc+", "xnack-")

_ABI_VERSION = 8  # EI_ABIVERSION, which is two less than the code object's version
_V4, _V5, _V6 = 2, 3, 4
_FIRST_RUNTIME_FOR_V6 = (6, 3)
_FLAGS = slice(48, 52)
_MODE_SHIFTS = {"sramecc": 10, "xnack": 8}
_SETTINGS = {2: "-", 3: "+"}  # 0 and 1 run either way


def required_modes(code: CodeObject) -> tuple[str, ...]:
    """Such as ("xnack+",) for code that was built for gfx942:xnack+."""
    if code.target.backend != "hip" or code.data[_ABI_VERSION] < _V4:
        return ()
    flags = int.from_bytes(code.data[_FLAGS], "little")
    settings = {mode: _SETTINGS.get(flags >> shift & 3) for mode, shift in _MODE_SHIFTS.items()}
    return tuple(mode + setting for mode, setting in settings.items() if setting)


def suits(code: CodeObject, modes: Collection[str]) -> bool:
    return all(mode in modes for mode in required_modes(code))


def loadable_image(code: CodeObject, runtime: tuple[int, ...]) -> bytes:
    """Version 6 only adds generic processors, so code for one processor is valid as version 5."""
    if code.data[_ABI_VERSION] != _V6 or runtime >= _FIRST_RUNTIME_FOR_V6:
        return code.data
    return code.data[:_ABI_VERSION] + bytes([_V5]) + code.data[_ABI_VERSION + 1 :]
