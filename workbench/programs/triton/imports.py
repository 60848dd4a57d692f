"""Calls a function once a module has been imported, without importing it.

`startup/sitecustomize.py` loads this file alone, in Pythons of any version.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class AfterImport:
    def __init__(self, name: str, then: Callable[[], object]) -> None:
        self.name, self.then = name, then

    def start(self) -> None:
        if sys.modules.get(self.name) is not None:
            self.then()
        else:
            sys.meta_path.insert(0, self)

    def cancel(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self.name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        finders = (finder for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, real: Any, hook: AfterImport) -> None:
        self._real, self._hook = real, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        if self._hook in sys.meta_path:
            self._hook.cancel()
            self._hook.then()
