"""The study tdm-bring-up. Importing its parts adds their steps, in this order."""

from workbench.studies.tdm import bring_up, follow_ups, on_hopper
from workbench.studies.tdm.experiments import STUDY

__all__ = ["STUDY", "bring_up", "follow_ups", "on_hopper"]
