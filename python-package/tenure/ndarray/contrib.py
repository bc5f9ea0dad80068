"""The operators that MXNet kept apart as experimental."""

import typing as _typing
from math import inf as _inf

from tenure.base import _lacking
from tenure.ndarray import _contrib
from tenure.ndarray import op as _op
from tenure.ndarray._contrib import *  # noqa: F403
from tenure.ndarray.ndarray import NDArray as _NDArray

if not _typing.TYPE_CHECKING:  # Type checkers follow the imports, but cannot read this list.
    __all__ = ["boolean_mask", "isfinite", "isinf", "isnan", *_contrib.__all__]


def isnan(data: _NDArray) -> _NDArray:
    return _op.broadcast_not_equal(data, data)


def isinf(data: _NDArray) -> _NDArray:
    result: _NDArray = abs(data) == _inf
    return result


def isfinite(data: _NDArray) -> _NDArray:
    return abs(data) < _inf


def boolean_mask(data: _NDArray, index: _NDArray, axis: int = 0) -> _NDArray:
    """The slices where `index` is not 0. It reads that, so it cannot be hybridized."""
    return data[(slice(None),) * (axis % data.ndim) + (index.astype("bool"),)]


__getattr__ = _lacking(
    __name__,
    {
        "control-flow operators": "foreach|while_loop|cond",
        "quantization": ".*quantize.*",
        "such operator": "[A-Za-z].*",
    },
)
