"""The operators that MXNet kept apart as experimental."""

import typing as _typing
from math import inf as _inf

from tenure.base import _lacking
from tenure.ndarray import _contrib
from tenure.ndarray import op as _op
from tenure.ndarray._contrib import *  # noqa: F403
from tenure.ndarray._control_flow import cond as cond
from tenure.ndarray._control_flow import foreach as foreach
from tenure.ndarray._control_flow import while_loop as while_loop
from tenure.ndarray.ndarray import NDArray as _NDArray

if not _typing.TYPE_CHECKING:  # Type checkers follow the imports, but cannot read this list.
    __all__ = ["cond", "foreach", "isfinite", "isinf", "isnan", "while_loop", *_contrib.__all__]


def isnan(data: _NDArray) -> _NDArray:
    return _op.broadcast_not_equal(data, data)


def isinf(data: _NDArray) -> _NDArray:
    result: _NDArray = abs(data) == _inf
    return result


def isfinite(data: _NDArray) -> _NDArray:
    return abs(data) < _inf


__getattr__ = _lacking(__name__, {"quantization": ".*quantize.*", "such operator": "[A-Za-z].*"})
