"""Notices assignments to a temporary copy of a part of an array, which would be lost."""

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
