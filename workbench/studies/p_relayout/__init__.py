"""How fp8 P gets from the lanes of QK's result to those of PV's operand, and at what cost."""

from workbench.studies.p_relayout import on_hopper
from workbench.studies.p_relayout.steps import STUDY

__all__ = ["STUDY", "on_hopper"]
