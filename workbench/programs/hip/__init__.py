"""A libamdhip64 that runs any HIP program on the emulator.

The library (../core) hands each call to a Python process of its own (server.py), which has one
emulated GPU. The modules that define the calls therefore keep that GPU's state in their globals.
"""

from workbench.programs.hip.building import build_program
from workbench.programs.hip.library import environment

__all__ = ["build_program", "environment"]
