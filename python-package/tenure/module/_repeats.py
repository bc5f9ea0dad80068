"""A step of setting up that is repeated does nothing, so it must not ask for anything new."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from tenure import kvstore as stores
from tenure.base import StateError
from tenure.lr_scheduler import _DefaultRate
from tenure.ndarray import NDArray
from tenure.optimizer import Optimizer
from tenure.symbol import Symbol

DEFAULT_OPTIONS = (("learning_rate", _DefaultRate(0.01)),)


def require_values(
    held: tuple[Mapping[str, NDArray], ...], *given: Mapping[str, Any] | None
) -> None:
    """Raises if a given parameter has other values than the module's."""
    for own, others in zip(held, given, strict=True):
        for name, array in (others or {}).items():
            if name in own and not np.array_equal(
                own[name].asnumpy(), np.asarray(array, own[name].asnumpy().dtype), equal_nan=True
            ):
                raise StateError(
                    f"the parameters are initialized already, and {name!r} has other values; "
                    "pass force_init=True to replace them, or give none to keep them"
                )


class _Snapshot:
    """An option as it was given. Schedulers and optimizers change as they run, so it is a copy."""

    _MOST_LEVELS = 6  # What lies deeper, or on a cycle, is compared as it is.

    def __init__(self, value: Any, level: int = 0) -> None:
        parts = self._parts_of(value) if level < self._MOST_LEVELS else None
        self._value, self._parts = value, None
        if parts is not None:
            self._parts = {key: _Snapshot(part, level + 1) for key, part in parts.items()}

    @staticmethod
    def _parts_of(value: Any) -> dict[Any, Any] | None:
        if isinstance(value, dict):
            return value
        if isinstance(value, list | tuple):
            return dict(enumerate(value))
        if isinstance(value, set):
            return dict.fromkeys(value)
        if isinstance(value, np.ndarray):
            return {"shape": value.shape, "bytes": value.tobytes()}
        if isinstance(value, functools.partial):
            return {"function": value.func, "args": value.args, "keywords": value.keywords}
        if isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return {"code": value.__code__, "defaults": defaults, "cells": cells}
        if isinstance(value, type | MethodType | BuiltinFunctionType | Symbol):
            return None
        is_made_of_settings = callable(value) or isinstance(value, Optimizer)
        return getattr(value, "__dict__", None) if is_made_of_settings else None

    def matches(self, other: Any) -> bool:
        """Whether it is that object, or is now as that one was then."""
        if other is self._value and not isinstance(other, dict | list | tuple):
            return True
        if self._parts is None:
            is_equal = not isinstance(other, NDArray | Symbol) and other == self._value
            return isinstance(is_equal, bool | np.bool_) and bool(is_equal)
        parts = self._parts_of(other)
        return (
            (type(other) is type(self._value) or isinstance(other, list | tuple))
            and parts is not None
            and parts.keys() == self._parts.keys()
            and all(own.matches(parts[key]) for key, own in self._parts.items())
        )


class OptimizerChoice:
    """What a module's optimizer is made from. A later call may repeat that, or leave defaults."""

    def __init__(self, store: stores.KVStore | None, optimizer: object, options: Any) -> None:
        self._has_ranks = store is not None
        self.made: Optimizer | None = None
        self._name = (optimizer if isinstance(optimizer, str) else type(optimizer).__name__).lower()
        self._optimizer, self._options = _Snapshot(optimizer), _Snapshot(dict(options or ()))

    def require_same(
        self, kvstore: stores.KVStore | str | None, optimizer: Any, options: Any
    ) -> None:
        has_options = options is not DEFAULT_OPTIONS and bool(options)
        if isinstance(optimizer, str):
            is_same = optimizer.lower() == self._name or (optimizer == "sgd" and not has_options)
        else:
            is_same = optimizer is self.made or self._optimizer.matches(optimizer)
        for name, differs in [
            ("kvstore", stores._for_training(kvstore) is not None and not self._has_ranks),
            ("optimizer_params", has_options and not self._options.matches(dict(options))),
            ("optimizer", not is_same),
        ]:
            if differs:
                raise StateError(
                    f"the optimizer is initialized already, with another {name}; "
                    "to replace it, call init_optimizer with force_init=True"
                )
