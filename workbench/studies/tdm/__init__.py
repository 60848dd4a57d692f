"""The study tdm-bring-up. Importing its two parts adds their steps, in this order."""

from workbench.studies.tdm import bring_up, follow_ups
from workbench.studies.tdm.experiments import STUDY

__all__ = ["STUDY", "bring_up", "follow_ups"]
