"""Random integer programs: the compiler picks the instructions, and Python gives the answer."""

import operator
import random

import numpy as np
import pytest

import workbench as wb

TYPES = {"int8_t": -8, "uint8_t": 8, "int16_t": -16, "uint16_t": 16, "int32_t": -32}
TYPES |= {"uint32_t": 32, "int64_t": -64, "uint64_t": 64}
WRAPPING = {"+": operator.add, "-": operator.sub, "*": operator.mul}
WRAPPING |= {"&": operator.and_, "|": operator.or_, "^": operator.xor}
EXPRESSIONS, LANES = 24, 128


def cast(value, name):
    bits = abs(TYPES[name])
    half = 1 << bits - 1 if TYPES[name] < 0 else 0
    return (value + half) % (1 << bits) - half


def expression(rng, depth):
    """C text of type `name`, and the same as a Python function of x, y and the uniform u."""
    name = rng.choice(list(TYPES))
    if depth == 0:
        constant = rng.choice([1, 3, 64, 255, 65535, rng.getrandbits(32), rng.getrandbits(64)])
        leaf = rng.choice(["x", "y", "x", "y", "u", "u", f"{constant}ull"])
        return f"{name}({leaf})", lambda values: cast(values.get(leaf, constant), name)
    (a, f), (b, g), (c, h) = (expression(rng, rng.randrange(depth)) for _ in range(3))
    sign, mask = rng.choice(list(WRAPPING)), abs(TYPES[name]) - 1
    text, function = rng.choice(
        [
            *[(f"uint64_t({a}) {sign} uint64_t({b})", lambda v: WRAPPING[sign](f(v), g(v)))] * 4,
            (f"uint64_t({a}) << ({b} & {mask})", lambda v: f(v) << (g(v) & mask)),
            (f"{name}({a}) >> ({b} & {mask})", lambda v: cast(f(v), name) >> (g(v) & mask)),
            (
                f"{name}({a}) < {name}({b}) ? {name}({c}) : {name}({a})",
                lambda v: h(v) if cast(f(v), name) < cast(g(v), name) else f(v),
            ),
            (
                f"u{name.lstrip('u')}({a}) / u{name.lstrip('u')}({b} | 1)",
                lambda v: f(v) % (2 << mask) // ((g(v) | 1) % (2 << mask)),
            ),
            (f"__builtin_popcountll({a})", lambda v: (f(v) % 2**64).bit_count()),
        ]
    )
    return f"{name}({text})", lambda values: cast(function(values), name)


@pytest.mark.wide(share=0.05)
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1250"])
@pytest.mark.parametrize("seed", range(40))
def test_random_expressions(target, seed):
    rng = random.Random(seed)
    texts, functions = zip(*(expression(rng, 4) for _ in range(EXPRESSIONS)), strict=True)
    stores = "".join(f"out[{n * LANES} + i] = {text};\n" for n, text in enumerate(texts))
    source = f"""__global__ void k(const uint64_t* in, uint64_t* out, uint64_t u) {{
      const int i = threadIdx.x;
      const uint64_t x = in[i], y = in[{LANES} + i];
      {stores}
    }}"""
    x, y = ([rng.getrandbits(rng.choice([1, 8, 32, 64, 64])) for _ in range(LANES)] for _ in "xy")
    u, out = rng.getrandbits(64), np.zeros((EXPRESSIONS, LANES), np.uint64)
    args = [np.array(x + y, np.uint64), out, np.uint64(u)]
    kernel = wb.compile(source, target, pad_hazards=True)
    launch = kernel.launch(1, LANES, args, check=True, schedule=seed)
    for text, function, found in zip(texts, functions, out.tolist(), strict=True):
        wanted = [function({"x": a, "y": b, "u": u}) % 2**64 for a, b in zip(x, y, strict=True)]
        assert found == wanted, text
    assert launch.findings.empty
