"""The shape of a traced array, which guards in the graph just the sizes that code takes from it."""

from __future__ import annotations

import dis
import operator
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from tenure import _native
from tenure._scope import _unscoped
from tenure.ndarray import NDArray

_REFLECTIVE = {"locals", "vars", "eval", "exec"}


class ShapeSource:
    """A traced array, under a handle that no scope frees. Its trace owns this."""

    def __init__(self, array: NDArray) -> None:
        with _unscoped():
            self.array = _native.share(array, False)


class TracedShape(tuple[int, ...]):
    """Some axes of a traced array's shape. Once the trace has ended, it is a plain tuple.

    Printing it guards nothing.
    """

    _source: weakref.ref[ShapeSource] | None = None  # A copy has none: making it read every size.
    _axes: range | None = None  # None for all of them, before the rank has been relied on.

    @staticmethod
    def of(source: ShapeSource, sizes: tuple[int, ...], axes: range | None = None) -> TracedShape:
        shape = TracedShape(sizes)
        shape._source, shape._axes = weakref.ref(source), axes
        return shape

    def _live_source(self) -> ShapeSource | None:
        return None if self._source is None else self._source()

    def _guard_size(self, position: int) -> None:
        if (source := self._live_source()) is not None:
            axis = position if self._axes is None else self._axes[position]
            _native.guard_size(source.array, axis)

    def __len__(self) -> int:
        if (source := self._live_source()) is not None:
            _native.rank(source.array)
        return super().__len__()

    def __getitem__(self, key: Any) -> Any:
        sizes = super().__getitem__(key)
        if not isinstance(key, slice):
            self._guard_size(operator.index(key))
        elif (source := self._live_source()) is not None:
            axes = range(len(self)) if self._axes is None else self._axes
            return TracedShape.of(source, sizes, axes[key])
        return sizes

    def _read(self, ignored: frozenset[int] = frozenset()) -> tuple[int, ...]:
        for position in range(len(self)):
            if position not in ignored:
                self._guard_size(position)
        return tuple(super().__iter__())

    def __iter__(self) -> Iterator[int]:
        return iter(self._read(_never_used(sys._getframe(1), len(self))))

    def __radd__(self, other: tuple[Any, ...]) -> Any:
        return other + self._read()

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._read(),)


def _reading_all(name: str) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        plain = [each._read() if isinstance(each, TracedShape) else each for each in operands]
        return getattr(tuple, name)(*plain)

    return method


for _name in ("eq", "ne", "lt", "le", "gt", "ge", "hash", "contains", "add", "mul", "rmul"):
    setattr(TracedShape, f"__{_name}__", _reading_all(f"__{_name}__"))
for _name in ("count", "index"):
    setattr(TracedShape, _name, _reading_all(_name))


def _never_used(frame: FrameType, count: int) -> frozenset[int]:
    """If the frame is at `_, length = shape`, the positions that go to names which it never reads.

    For bytecode that it does not recognize, every position counts as used.
    """
    code = list(dis.get_instructions(frame.f_code))
    current, *following = [each for each in code if each.offset >= frame.f_lasti]
    unpacks_it = (current.opname, current.argval) == ("UNPACK_SEQUENCE", count)
    if not unpacks_it or _REFLECTIVE.intersection(frame.f_code.co_names):
        return frozenset()
    targets: list[str] = []
    for instruction in following:
        if instruction.opname not in ("STORE_FAST", "STORE_FAST_STORE_FAST"):
            break
        targets += _names_in(instruction)
    loaded = {name for each in code if "LOAD" in each.opname for name in _names_in(each)}
    return frozenset(
        position for position, name in enumerate(targets[:count]) if name not in loaded
    )


def _names_in(instruction: dis.Instruction) -> list[str]:
    operands = instruction.argval if type(instruction.argval) is tuple else (instruction.argval,)
    return [each for each in operands if isinstance(each, str)]
