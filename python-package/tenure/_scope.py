"""Scopes, which free arrays at a known point whatever still refers to them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from tenure import _native
from tenure._variables import Setting
from tenure.base import ArgumentTypeError, StateError

T = TypeVar("T")


class ResourceScope:
    """Frees, at the end of its `with` block, every array that was made inside and not kept.

    Using such an array afterwards raises. Parameters, gradients and optimizer state belong to
    their own objects, so a scope never takes them.
    """

    def __init__(self) -> None:
        # The native code reads both; a handle of 0 means that the scope is not open.
        self._handle = 0
        self._parent: ResourceScope | None = None
        self._used = False

    def __enter__(self) -> ResourceScope:
        if self._used:
            raise StateError("a ResourceScope can be entered only once")
        self._used = True
        self._parent = _native.scope.get()
        self._handle = _native.scope_create()
        _native.scope.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _native.scope.set(self._parent)
        handle, self._handle = self._handle, 0
        _native.scope_close(handle)

    def keep(self, value: T) -> T:
        """Hands an array, or those in a list, tuple or dict, to the scope around this one.

        With none around it, the array lives as long as Python refers to it. An array that already
        outlives this scope stays where it is. Returns `value`.
        """
        if not self._handle:
            raise StateError("keep() must be called while the scope is open")
        outer = [scope._handle for scope in self._ancestors() if scope._handle] + [0]
        for handle in _handles_in(value):
            if _native.scope_of(handle) not in outer:
                _native.move(handle, outer[0])
        return value

    def _ancestors(self) -> Iterator[ResourceScope]:
        scope = self._parent
        while scope is not None:
            yield scope
            scope = scope._parent


def _handles_in(value: object, nested: bool = False) -> Iterator[int]:
    if isinstance(value, _native.Handle):
        yield value.handle
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _handles_in(item, nested=True)
    elif not nested:
        raise ArgumentTypeError(f"keep() takes arrays, not {type(value).__name__}")


def _unscoped() -> Setting[ResourceScope | None]:
    """Inside, new arrays belong to their Python objects alone, whatever scope is open."""
    return Setting(_native.scope, None)


@contextmanager
def _apart() -> Iterator[None]:
    """For long-lived state: inside, no scope or trace is open, and nothing is recorded."""
    with _unscoped(), Setting(_native.trace, None), Setting(_native.modes, 0):
        yield
