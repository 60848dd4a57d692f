"""Python runs this as it starts, when `environment()` has put this folder on its path."""

import os
import sys
from importlib import import_module, util

_HERE = os.path.dirname(os.path.abspath(__file__))


def _emulate() -> None:
    if util.find_spec("workbench") is None:
        raise ImportError(
            f"{sys.executable} runs under the workbench's emulation, but lacks the workbench; "
            "install it beside Triton and torch"
        )
    import_module("workbench.programs.triton.session").emulate_for_good()


def _watch() -> None:
    """By path: this may be a Python that has no workbench, and never imports Triton."""
    path = os.path.join(os.path.dirname(_HERE), "imports.py")
    spec = util.spec_from_file_location("_workbench_imports", path)
    assert spec and spec.loader
    imports = util.module_from_spec(spec)
    spec.loader.exec_module(imports)
    for name in ("torch", "triton"):
        imports.AfterImport(name, _emulate).start()


def _run_the_hidden_one() -> None:
    """The user's own sitecustomize, or their distribution's, takes this one's place."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop(__name__)
    if util.find_spec(__name__) is None:
        sys.modules[__name__] = ours
    else:
        import_module(__name__)


_watch()
_run_the_hidden_one()
