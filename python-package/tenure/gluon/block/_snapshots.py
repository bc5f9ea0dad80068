"""Notices changes inside the lists, dicts and NumPy arrays that traced code has read."""

from __future__ import annotations

import argparse
import dataclasses
from collections import deque
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenure.gluon._edition import is_same_value

_SEQUENCES = (list, tuple, set, deque)


def _items_of(value: Any) -> list[Any] | None:
    """None for a value that is no container. Objects that are only settings count as one."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, _SEQUENCES):
        return list(value)
    is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
    if is_record or isinstance(value, SimpleNamespace | argparse.Namespace):
        return _items_of(getattr(value, "__dict__", {}))
    return None


def _bits_of(array: np.ndarray[Any, Any]) -> object:
    return array.shape, array.dtype, array.tobytes()


class Snapshot:
    """The contents of a value, and of all the containers in it."""

    def __init__(self, value: object) -> None:
        self._containers: list[tuple[object, list[Any]]] = []
        self._arrays: list[tuple[np.ndarray[Any, Any], object]] = []
        pending, seen = [value], set()
        while pending:
            if id(item := pending.pop()) in seen:
                continue
            seen.add(id(item))
            if isinstance(item, np.ndarray):
                self._arrays.append((item, _bits_of(item)))
            elif (items := _items_of(item)) is not None:
                pending += items
                if not isinstance(item, tuple):
                    self._containers.append((item, items))

    @property
    def can_change(self) -> bool:
        return bool(self._containers or self._arrays)

    def is_current(self) -> bool:
        for container, old in self._containers:
            new = _items_of(container) or []
            if len(new) != len(old) or not all(map(is_same_value, old, new)):
                return False
        return all(_bits_of(array) == bits for array, bits in self._arrays)
