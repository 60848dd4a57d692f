"""Studies: a question, answered in steps that run compiled kernels and return DataFrames."""

from importlib import import_module

from workbench.studies.framework import Study
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import unknown_name

# Each study's name and its module in this package, which holds a Study called STUDY.
STUDIES: dict[str, str] = {
    "d256-lds": "d256",
    "cycle-model": "cycle_model",
    "p-relayout": "p_relayout",
    "warp-id": "warp_id.on_ck",
    "tdm-bring-up": "tdm",
    "ck-race": "ck.race",
}


def study(name: str) -> Study:
    """The study of that name. A step runs when it is first looked at, and only once."""
    if name not in STUDIES:
        raise WorkbenchError(unknown_name("study", name, STUDIES))
    found: Study = import_module(f"{__name__}.{STUDIES[name]}").STUDY
    return found
