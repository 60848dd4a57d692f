"""How results show in a notebook. The views register here, so that no result imports them."""

from collections.abc import Callable
from typing import Any, TypeVar

Display = TypeVar("Display", bound=Callable[..., Any])

# Each registers displays when called. They wait for the first use, as views import pandas.
providers: list[Callable[[], None]] = []
_displays: dict[str, Callable[..., Any]] = {}


def displays(name: str) -> Callable[[Display], Display]:
    def register(function: Display) -> Display:
        _displays[name] = function
        return function

    return register


def show(name: str, value: object) -> Any:
    for provide in providers:
        provide()
    return _displays[name](value)
