"""Runs Triton's launches, and torch's device "cuda", on the emulator.

This module loads in every Python that a program under `workbench exec` starts, so it imports
nothing of weight.
"""

import os
from pathlib import Path

STARTUP = Path(__file__).with_name("startup")


def environment() -> dict[str, str]:
    """What makes a child Python emulate, from the moment that it imports Triton or torch."""
    others = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = [str(STARTUP), *(folder for folder in others if folder not in ("", str(STARTUP)))]
    return {"PYTHONPATH": os.pathsep.join(folders)}
