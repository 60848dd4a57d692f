"""Makes every call with arguments that are zero, small or the handles of other things."""

import contextlib
import ctypes
import random

from workbench.programs.hip import header

hip, chance = ctypes.CDLL("libamdhip64.so"), random.Random(0)
# These would jump to their argument, or start the compiler.
LEFT_OUT = ("__hip", "hipLaunchHostFunc", "hipStreamAddCallback", "hiprtcCompileProgram")


def made(name, *arguments):
    result = ctypes.c_uint64()
    assert getattr(hip, name)(ctypes.byref(result), *arguments) == 0
    return result.value


def argument(kind, is_pointer, things):
    if is_pointer and kind:
        return chance.choice([None, *[ctypes.create_string_buffer(4096)] * 7])
    if kind in (None, header.ADDRESS):
        return ctypes.c_uint64(chance.choice([0, 1, 64, *things]))
    with contextlib.suppress(TypeError):
        return kind(chance.choice([0, 0, 1, 2, 4, -1]))
    return kind()


calls = [name for name in header.prototypes if not name.startswith(LEFT_OUT)]
for _ in range(4):
    hip.hipDeviceReset()
    things = [made("hipMalloc", 64), made("hipGraphCreate", 0)]
    things += [made("hipStreamCreate"), made("hipEventCreate")]
    things.append(made("hipGraphAddEmptyNode", ctypes.c_uint64(things[1]), None, 0))
    things.append(made("hipGraphInstantiateWithFlags", ctypes.c_uint64(things[1]), 0))
    for name in chance.sample(calls, len(calls)):
        getattr(hip, name)(*(argument(*one, things) for one in header.prototypes[name]))
print(hip.hipInit(0))
