"""Arrays inside lists, tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any


class _Hole:
    """Where an array was."""


def replace(value: Any, kind: type | tuple[type, ...], convert: Callable[[Any], Any]) -> Any:
    """A copy of the structure in which each item of `kind` is converted."""
    if isinstance(value, kind):
        return convert(value)
    if isinstance(value, list | tuple):
        items = [replace(item, kind, convert) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict):
        return {key: replace(item, kind, convert) for key, item in value.items()}
    return value


def leaves(value: Any) -> list[Any]:
    """Everything in the structure that is not itself a list, tuple or dict."""
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for item in items for leaf in leaves(item)]
    return [value]


def take_out(value: Any, kind: type) -> tuple[Any, list[Any]]:
    """The structure with a hole for each item of `kind`, and those items."""
    taken: list[Any] = []

    def take(item: Any) -> _Hole:
        taken.append(item)
        return _HOLE

    return replace(value, kind, take), taken


def put_back(layout: Any, items: Iterable[Any]) -> Any:
    remaining = iter(items)
    return replace(layout, _Hole, lambda _: next(remaining))


_HOLE = _Hole()
