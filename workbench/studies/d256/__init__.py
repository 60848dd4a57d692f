"""The study d256-lds. Importing its parts adds their steps, in this order."""

# isort: off
from workbench.studies.d256 import plans, cause, on_ck, cost, on_hopper
from workbench.studies.d256.experiments import STUDY

__all__ = ["STUDY", "cause", "cost", "on_ck", "on_hopper", "plans"]
