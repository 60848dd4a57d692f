"""The driver leans on Triton's insides, which change with each release."""

import sys
from contextlib import ExitStack
from typing import NoReturn
from unittest.mock import patch

from workbench.support.errors import Unsupported

SUPPORTED = ("3.6", "3.7", "3.8", "3.9")


def is_supported(version: str) -> bool:
    return ".".join(version.split(".")[:2]) in SUPPORTED


def install_refusal(undo: ExitStack) -> None:
    """At the first launch, and not before: a program may import Triton and never use it."""
    triton = sys.modules["triton"]

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise Unsupported(
            f"the emulated GPU works with Triton {SUPPORTED[0]} to {SUPPORTED[-1]}, and this is "
            f"Triton {triton.__version__}; run: pip install 'triton=={SUPPORTED[-1]}.*'"
        )

    undo.enter_context(patch.object(triton.JITFunction, "run", refuse))
    undo.enter_context(patch.object(triton.runtime.Autotuner, "run", refuse))
    config = type(triton.runtime.driver)
    undo.enter_context(patch.object(config, "active", property(refuse, refuse), create=True))
