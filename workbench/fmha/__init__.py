"""Attention: the problem, its inputs, the choice of kernel, the reference and the verdict."""
