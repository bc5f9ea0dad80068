"""Looks inside the lists, dicts and other containers that a block holds."""

from __future__ import annotations

import argparse
import dataclasses
import operator
import sys
from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenure.gluon._edition import Watched, is_same_value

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
            if not _are_same(old, _items_of(container) or []):
                return False
        return all(_bits_of(array) == bits for array, bits in self._arrays)


class AttributeSnapshot:
    """Which values an object's attributes have.

    It does not look into them: an object of the program's may hold a whole data set.
    """

    can_change = True

    def __init__(self, owner: object) -> None:
        self._owner, self._values = owner, list(vars(owner).values())

    def is_current(self) -> bool:
        return _are_same(self._values, list(vars(self._owner).values()))


class ClassSnapshot:
    """The value that a class gives to an attribute of its instances."""

    can_change = True

    def __init__(self, kind: type, name: str) -> None:
        self._kind, self._name, self._value = kind, name, getattr(kind, name)

    def is_current(self) -> bool:
        return is_same_value(self._value, getattr(self._kind, self._name, self))


def is_class_setting(kind: type, name: str) -> bool:
    """Whether the attribute is data that a class of the program's defines."""
    owner = next((each for each in kind.__mro__ if name in vars(each)), None)
    return owner is not None and _is_programs(owner) and not hasattr(vars(owner)[name], "__get__")


def plain_objects_in(value: object) -> Iterator[object]:
    """The objects of the program's classes in a value, and those that are their attributes."""
    pending, seen = list(objects_in(value)), set()
    while pending:
        item = pending.pop()
        is_plain = _is_programs(type(item)) and not isinstance(item, Watched | type)
        if is_plain and hasattr(item, "__dict__") and id(item) not in seen:
            seen.add(id(item))
            yield item
            pending += vars(item).values()


def _is_programs(kind: type) -> bool:
    package = kind.__module__.partition(".")[0]
    return package == "__main__" or not (package == "tenure" or package in sys.stdlib_module_names)


def _are_same(old: list[Any], new: list[Any]) -> bool:
    return len(new) == len(old) and (
        all(map(operator.is_, old, new)) or all(map(is_same_value, old, new))
    )
