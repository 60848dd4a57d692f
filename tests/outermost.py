"""For tests of what the first emulation installs, or of what the last one takes away."""

import os

import pytest

from workbench.programs.settings import VARIABLE

outermost = pytest.mark.skipif(VARIABLE in os.environ, reason="under exec, an emulation stays")
