"""Notices writes that go into a copy of a part of an array, and so miss the array itself.

The native module remembers what each copy was made from, and raises when its source is used after
such a write. This module lets indexing go on where that write cannot matter.
"""

from __future__ import annotations

import dis
import sys
from typing import TYPE_CHECKING, Any

from tenure import _native
from tenure._sizes import sample_of
from tenure.base import StateError

if TYPE_CHECKING:
    from tenure.ndarray.ndarray import NDArray

# The begin, end and step for each axis.
Bounds = tuple[list[int | None], list[int | None], list[int | None]]
# The handle of the array that was sliced, and its bounds. None stands for any element.
Part = tuple[int, Bounds] | None

_STORE_ITEM = dis.opmap["STORE_SUBSCR"]


def is_strided(array: NDArray, bounds: Bounds, sliced: NDArray) -> bool:
    """Whether the elements within the bounds lie apart, so that `sliced` is a copy of them."""
    lengths, sizes = _native.shape(array), _native.shape(sliced)
    stride = dense = 1
    for axis in range(len(sizes) - 1, -1, -1):
        if sizes[axis] > 1 and stride * (sample_of(bounds[2][axis]) or 1) != dense:
            return 0 not in sizes
        stride *= lengths[axis]
        dense *= sizes[axis]
    return False


def _ranges(array: NDArray, bounds: Bounds) -> list[range]:
    return [
        range(length)[slice(*map(sample_of, each))]
        for length, *each in zip(_native.shape(array), *bounds, strict=True)
    ]


def _is_apart(array: NDArray, bounds: Bounds, part: Part) -> bool:
    if part is None or part[0] != array.handle:
        return False
    pairs = zip(_ranges(array, bounds), _ranges(array, part[1]), strict=True)
    ordered = (sorted(pair, key=len) for pair in pairs)
    return any(not any(map(longer.__contains__, shorter)) for shorter, longer in ordered)


def _covers(array: NDArray, bounds: Bounds, part: Part) -> bool:
    ours = _ranges(array, bounds)
    if part is None or part[0] != array.handle:
        return tuple(map(len, ours)) == _native.shape(array)
    pairs = zip(ours, _ranges(array, part[1]), strict=True)
    return all(outer == inner or all(map(outer.__contains__, inner)) for outer, inner in pairs)


def note_part(copy: NDArray, array: NDArray, bounds: Bounds) -> None:
    """For a new copy of the elements within the bounds. Raises if a write has missed one."""
    if missed := _native.take_missed_writes(array):
        _native.restore_missed_writes(array, missed)
        if not all(_is_apart(array, bounds, part) for part in missed):
            _native.note_use(array)
    _native.note_copy(copy, array, (array.handle, bounds), True)


def settle(array: NDArray, bounds: Bounds, missed: list[Part]) -> None:
    """Gives the array back the missed writes that an assignment within the bounds leaves open.

    `x[:, 0] += 1` writes into a copy, and then settles that by assigning it.
    """
    left = [part for part in missed if not _covers(array, bounds, part)]
    _native.restore_missed_writes(array, left)


def _references_to_temporary() -> int:
    """What `sys.getrefcount(self)` gives in the `__setitem__` of an object that has no name."""
    counts = []

    class Probe:
        def __setitem__(self, key: object, value: object) -> None:
            counts.append(sys.getrefcount(self))

    Probe()[0] = 0
    return counts[0]


REFERENCES_TO_TEMPORARY = _references_to_temporary()


def refuse_lost_assignment(array: NDArray, value: Any) -> None:
    """For a `__setitem__` whose array has no more references than a temporary."""
    caller = sys._getframe(1).f_back
    if caller is None or not _native.is_lone_copy(array, value):
        return
    # The count of references says nothing in an explicit call of __setitem__. From Python 3.14 it
    # also leaves out a local variable of the caller.
    if caller.f_code.co_code[caller.f_lasti] != _STORE_ITEM:
        return
    if sys.version_info >= (3, 14) and any(each is array for each in caller.f_locals.values()):
        return
    raise StateError(
        "this assignment would be lost, because it goes into a temporary copy, such as x[:, 0] or "
        "x.T; assign to the array with one index, as in x[i, 0] = y"
    )
