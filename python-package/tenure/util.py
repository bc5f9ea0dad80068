"""The switch between MXNet's two styles of array."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from tenure import _native
from tenure._variables import Setting
from tenure.base import ArgumentError

__all__ = [
    "is_np_array",
    "is_np_shape",
    "np_array",
    "np_shape",
    "reset_np",
    "set_np",
    "set_np_shape",
    "use_np",
    "use_np_array",
    "use_np_shape",
]

_MODE_SCALARS = 8  # TN_MODE_SCALARS
_T = TypeVar("_T", bound=Callable[..., Any])


class _Flag:
    """On or off for the process, unless a `with` block says otherwise for its thread or task."""

    def __init__(self, name: str) -> None:
        self.default = False
        self._local: ContextVar[bool | None] = ContextVar(name, default=None)

    def __bool__(self) -> bool:
        local = self._local.get()
        return self.default if local is None else local

    @contextmanager
    def being(self, active: bool = True) -> Iterator[None]:
        with Setting(self._local, active):
            yield

    def around(self, target: _T) -> _T:
        """Decorates a function, or a class's `__init__` and ordinary methods."""
        if not inspect.isclass(target):
            wrapper: Any = functools.wraps(target)(self.being()(target))
            return wrapper  # type: ignore[no-any-return]
        for name, method in inspect.getmembers(target, inspect.isfunction):
            is_plain = inspect.isfunction(inspect.getattr_static(target, name))
            if is_plain and (name in ("__init__", "__call__") or not name.startswith("__")):
                setattr(target, name, self.around(method))
        return target


_array, _shape = _Flag("tenure.np_array"), _Flag("tenure.np_shape")
np_array, use_np_array = _array.being, _array.around
np_shape, use_np_shape = _shape.being, _shape.around


def is_np_array() -> bool:
    """Whether new parameters, loaded data and recurrent states are `np` arrays."""
    return bool(_array)


def is_np_shape() -> bool:
    """Whether files are saved for MXNet's NumPy mode.

    An `np` array may always have rank 0, and any array a size of 0.
    """
    return bool(_shape)


def set_np_shape(active: bool) -> bool:
    """Returns the old state."""
    old, _shape.default = bool(_shape), bool(active)
    return old


def set_np(shape: bool = True, array: bool = True) -> None:
    """Makes Gluon work with `np` arrays, in all threads."""
    if array and not shape:
        raise ArgumentError("NumPy's arrays need NumPy's shapes")
    _shape.default, _array.default = bool(shape), bool(array)


def reset_np() -> None:
    set_np(False, False)


def use_np(func: _T) -> _T:
    """A decorator: the function or class runs as if after `set_np`."""
    return use_np_shape(use_np_array(func))


def _saving_in_style() -> Setting[int]:
    """Inside, a .params file gets the records that MXNet reads in the present mode."""
    return Setting(_native.modes, _MODE_SCALARS if _shape else 0)


def _in_style(value: Any) -> Any:
    """The arrays in a value as `np` arrays, if those are switched on."""
    if not _array:
        return value
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return type(value)(map(_in_style, value))
    return value.as_np_ndarray() if isinstance(value, _native.Handle) else value  # type: ignore[attr-defined]
