"""Modules, with their kernels and variables: loaded by a program, or built into it."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

from workbench.api.kernel import Kernel
from workbench.backends.arguments import explicit_arguments
from workbench.emulator import device
from workbench.programs.hip import gpu, host, memory
from workbench.programs.hip.calls import call, query
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.images import code_in, read_image
from workbench.toolchain.code_object import CodeObject


class Function:
    def __init__(self, kernel: Kernel, module: "Module") -> None:
        self.kernel, self.module = kernel, module
        self.arguments = explicit_arguments(kernel.info)
        self.handle = functions.add(self)


class Module:
    def __init__(self, code: CodeObject) -> None:
        self.loaded: device.Module = gpu.emulation().device.load(code)
        self._functions: dict[str, Function] = {}
        self.is_loaded = True

    def function(self, name: str, status: str) -> Function:
        if name not in self._functions:
            require(name in self.loaded.code.kernels, status)
            self._functions[name] = Function(Kernel(self.loaded.code, name), self)
        return self._functions[name]

    def variable(self, name: str, status: str) -> tuple[int, int]:
        code = self.loaded.code
        require(name in code.symbols and name not in code.kernels, status)
        return self.loaded.variable(name)

    def unload(self) -> None:
        for function in self._functions.values():
            del functions[function.handle]
        gpu.emulation().device.unload(self.loaded)
        self.is_loaded = False


@dataclass
class FatBinary:
    """Its module is loaded at first use. Names are kept as the addresses of their text."""

    wrapper: int
    symbols: list[int] = field(default_factory=list)
    managed: dict[str, memory.Block] = field(default_factory=dict)

    @functools.cached_property
    def module(self) -> Module:
        module = Module(code_in(read_image(self.wrapper)))
        for name, block in self.managed.items():
            if name in module.loaded.code.symbols:
                place = gpu.emulation().device.view(module.loaded.variable(name)[0], 8)
                place.view("<u8")[0] = block.address
        return module

    def unload(self) -> None:
        if module := vars(self).pop("module", None):
            module.unload()


@dataclass
class Symbol:
    binary: FatBinary
    name_address: int

    @functools.cached_property
    def name(self) -> str:
        return Pointer(self.name_address).text()


functions = gpu.Handles[Function]("InvalidHandle")
_modules = gpu.Handles[Module]("NotFound")
_binaries: dict[int, FatBinary] = {}
_symbols = gpu.Handles[Symbol]("InvalidSymbol")  # by the address of the host's stub or shadow


def function(address: int) -> Function:
    """By its handle, or by the address of its stub in the program."""
    if address in functions:
        return functions[address]
    require(address in _symbols, "InvalidDeviceFunction")
    symbol = _symbols[address]
    return symbol.binary.module.function(symbol.name, "InvalidDeviceFunction")


def variable(address: int) -> tuple[int, int]:
    """The device address and the size of the variable that a program names by this address."""
    for binary in _binaries.values():
        for block in binary.managed.values():
            if block.address == address:
                return block.address, block.size
    symbol = _symbols[address]
    return symbol.binary.module.variable(symbol.name, "InvalidSymbol")


@query("__hipRegisterVar")
def __hipRegisterFunction(wrapper: int, address: int, host_name: int, name: int) -> None:
    if address not in _symbols:
        binary = _binaries.setdefault(wrapper, FatBinary(wrapper))
        _symbols[address] = Symbol(binary, name)
        binary.symbols.append(address)


@query()
def __hipRegisterManagedVar(
    wrapper: int, pointer: Pointer, first: int, name: Pointer, size: int
) -> None:
    block = memory.create(size, memory.Kind.MANAGED, name=name.text())
    host.read_rows(first, size, 1, 0, block.allocation.array)
    _binaries.setdefault(wrapper, FatBinary(wrapper)).managed[block.allocation.name] = block
    pointer.set(block.address)


@query()
def __hipUnregisterFatBinary(wrapper: int) -> None:
    if binary := _binaries.pop(wrapper, None):
        binary.unload()
        for address in binary.symbols:
            del _symbols[address]


@call("hipModuleLoadDataEx", "hipModuleLoadFatBinary")
def hipModuleLoadData(result: Pointer, image: int, *options: int) -> None:
    require(result)
    result.set(_modules.add(Module(code_in(read_image(image)))))


@call()
def hipModuleLoad(result: Pointer, file: Pointer) -> None:
    require(result)
    try:
        image = Path(host.working_folder(), file.text()).read_bytes()
    except OSError:
        raise HipError("FileNotFound") from None
    result.set(_modules.add(Module(code_in(image))))


@call()
def hipModuleUnload(module: int) -> None:
    _modules.remove(module).unload()


@call()
def hipModuleGetFunction(result: Pointer, module: int, name: Pointer) -> None:
    require(module, "InvalidHandle")
    result.set(_modules[module].function(name.text(), "NotFound").handle)


@call()
def hipModuleGetFunctionCount(count: Pointer, module: int) -> None:
    count.set(len(_modules[module].loaded.code.kernels))


@call()
def hipModuleGetGlobal(address: Pointer, size: Pointer, module: int, name: Pointer) -> None:
    found = _modules[module].variable(name.text(), "NotFound")
    address.set_if_given(found[0])
    size.set_if_given(found[1])


@call()
def hipGetFuncBySymbol(result: Pointer, stub: int) -> None:
    result.set(function(stub).handle)


@call()
def hipGetSymbolAddress(result: Pointer, symbol: int) -> None:
    result.set(variable(symbol)[0])


@call()
def hipGetSymbolSize(result: Pointer, symbol: int) -> None:
    result.set(variable(symbol)[1])


def _unload_all() -> None:
    for binary in _binaries.values():
        binary.unload()
    while _modules:
        _modules.popitem()[1].unload()


gpu.resets.append(_unload_all)
