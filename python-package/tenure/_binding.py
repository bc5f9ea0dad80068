"""What is known of one variable of a graph."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tenure import _dtypes
from tenure._dtypes import DTypeLike
from tenure._modes import request_code
from tenure.base import ArgumentTypeError, _attribute_text

if TYPE_CHECKING:
    from tenure.ndarray import NDArray


class Binding(NamedTuple):
    """The fields of a TnBinding."""

    name: str
    shape: str | None
    dtype: str | None
    array: NDArray | None
    gradient: NDArray | None
    request: int


def binding(
    name: str,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike = None,
    array: NDArray | None = None,
    gradient: NDArray | None = None,
    grad_req: str = "null",
) -> Binding:
    """A 0 in `shape` is an unknown size."""
    if shape is not None and not isinstance(shape, tuple | list):
        raise ArgumentTypeError(f"the shape of {name!r} must be a tuple, not {shape!r}")
    return Binding(
        name,
        None if shape is None else str(tuple(map(operator.index, shape))),
        None if dtype is None else _attribute_text(_dtypes.HOST_TYPES[_dtypes.code_of(dtype)]),
        array,
        gradient,
        request_code(grad_req),
    )
