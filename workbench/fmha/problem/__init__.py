"""A shape and its features, as Composable Kernel's flags, and the inputs that they stand for."""

from workbench.fmha.problem.definition import (
    ELEMENT_BYTES,
    FLAG_NAMES,
    LONGEST,
    REPORTING,
    Problem,
    as_problem,
)

__all__ = ["ELEMENT_BYTES", "FLAG_NAMES", "LONGEST", "REPORTING", "Problem", "as_problem"]
