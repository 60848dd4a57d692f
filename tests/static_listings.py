"""A gfx950 kernel with exactly the given instructions, which takes one pointer."""

import workbench as wb

SHELL = 'extern "C" __global__ void k(int*) { asm volatile("s_nop 13" ::: "v40", "s40"); }'


def listing(instructions):
    before, _, after = wb.compile(SHELL, flags="-g0").assembly.partition("s_nop 13")
    return wb.compile(f"{before}{instructions}\n{after}")
