"""Looks inside the lists, dicts and other containers that a block holds."""

from __future__ import annotations

import argparse
import dataclasses
import operator
from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenure.gluon._edition import is_same_value

_COLLECTIONS = (list, tuple, set, frozenset, deque)
_SCALARS = frozenset({int, float, str, bool, type(None)})


def _items_of(value: Any) -> list[Any] | None:
    """None for a value that is no container. Objects that only hold settings count as one."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, _COLLECTIONS):
        return list(value)
    is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
    if is_record or isinstance(value, SimpleNamespace | argparse.Namespace):
        return _items_of(getattr(value, "__dict__", {}))
    return None


def objects_in(value: object) -> Iterator[object]:
    """The value and all that is in it at any depth, each once, but for numbers and strings."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if type(item) not in _SCALARS and id(item) not in seen:
            seen.add(id(item))
            yield item
            pending += _items_of(item) or ()


def _bits_of(array: np.ndarray[Any, Any]) -> object:
    return array.shape, array.dtype, array.tobytes()


class Snapshot:
    """The contents of the containers and NumPy arrays in a value, to notice a change later."""

    def __init__(self, value: object) -> None:
        self._containers: list[tuple[object, list[Any]]] = []
        self._arrays: list[tuple[np.ndarray[Any, Any], object]] = []
        for item in objects_in(value):
            if isinstance(item, np.ndarray):
                self._arrays.append((item, _bits_of(item)))
            elif not isinstance(item, tuple | frozenset) and (items := _items_of(item)) is not None:
                self._containers.append((item, items))

    @property
    def can_change(self) -> bool:
        return bool(self._containers or self._arrays)

    def is_current(self) -> bool:
        for container, old in self._containers:
            new = _items_of(container) or []
            if len(new) != len(old) or not (
                all(map(operator.is_, old, new)) or all(map(is_same_value, old, new))
            ):
                return False
        return all(_bits_of(array) == bits for array, bits in self._arrays)
