"""Variables, groups, files, and the functions that are not simply operators."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tenure import _arithmetic, _dtypes, _native, attribute
from tenure._arithmetic import evaluate as _evaluate
from tenure._dtypes import DTypeLike
from tenure.base import ArgumentError, ArgumentTypeError, _Ints, _Path, _refuse
from tenure.symbol import _internal
from tenure.symbol._compose import compose_call
from tenure.symbol.symbol import Symbol, load_json

__all__ = [
    "Custom",
    "Group",
    "Variable",
    "arange",
    "eye",
    "full",
    "histogram",
    "hypot",
    "linspace",
    "load",
    "load_json",
    "maximum",
    "minimum",
    "ones",
    "pow",
    "power",
    "split_v2",
    "var",
    "zeros",
]


def _annotations(
    shape: _Ints | None, lr_mult: float | None, wd_mult: float | None, dtype: DTypeLike, init: Any
) -> dict[str, object]:
    given = {
        "__shape__": shape,
        "__lr_mult__": None if lr_mult is None else str(lr_mult),
        "__wd_mult__": None if wd_mult is None else str(wd_mult),
        "__dtype__": None if dtype is None else _dtypes.code_of(dtype),
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
    }
    return {key: value for key, value in given.items() if value is not None}


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: _Ints | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: DTypeLike = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: object,
) -> Symbol:
    """A variable. A 0 in `shape` is inferred, and `kwargs` are annotations, `__like_this__`."""
    _refuse("sparse storage", stype not in (None, "default"))
    if not isinstance(name, str):
        raise ArgumentTypeError(f"a variable's name must be a string, not {name!r}")
    for key in kwargs:
        if not (key.startswith("__") and key.endswith("__")):
            raise ArgumentError(f"unknown argument {key!r}; an annotation is named __like_this__")
    own = _annotations(shape, lr_mult, wd_mult, dtype, init)
    return _native.variable(name, {**attribute._with_current(attr), **own, **kwargs})


Variable = var


def Group(symbols: Sequence[Symbol]) -> Symbol:
    """One symbol with all the outputs of `symbols`."""
    return _native.group(tuple(symbols))


def load(fname: _Path) -> Symbol:
    """A symbol from a file that any version of MXNet saved."""
    return _native.load_symbol(os.fsencode(fname))


def Custom(
    *data: Symbol,
    op_type: str,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    **kwargs: Any,
) -> Symbol:
    """The operator that `operator.register` knows as `op_type`.

    Symbols among `kwargs` are inputs, by name. The rest go to its CustomOpProp, as strings.
    """
    kwargs = {k: v if isinstance(v, _native.Handle) else str(v) for k, v in kwargs.items()}
    return compose_call("Custom", name, dict(enumerate(data)), {"op_type": op_type}, attr, kwargs)


def zeros(shape: _Ints, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """Zeros. A 0 in `shape` is a size that follows from how they are used."""
    return _internal._zeros(shape, dtype=dtype or "float32", **kwargs)


def ones(shape: _Ints, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """Like `zeros`."""
    return _internal._ones(shape, dtype=dtype or "float32", **kwargs)


def full(shape: _Ints, val: float, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    return _internal._full(shape, dtype=dtype or "float32", value=val, **kwargs)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    name: str | None = None,
    dtype: DTypeLike = None,
    **kwargs: Any,
) -> Symbol:
    """Evenly spaced values in [start, stop), or in [0, start), each `repeat` times."""
    kwargs.update(name=name, dtype=dtype or "float32")
    return _internal._arange(start, stop, step, repeat, infer_range, **kwargs)


def eye(N: int, M: int = 0, k: int = 0, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """An N by M matrix (square if M is 0) with ones on diagonal k."""
    return _internal._eye(N, M, k, dtype=dtype or "float32", **kwargs)


def maximum(left: Symbol | float, right: Symbol | float) -> Any:
    """The larger of each pair."""
    return _evaluate(_arithmetic.MAXIMUM, max, left, right)


def minimum(left: Symbol | float, right: Symbol | float) -> Any:
    """The smaller of each pair."""
    return _evaluate(_arithmetic.MINIMUM, min, left, right)


def hypot(left: Symbol | float, right: Symbol | float) -> Any:
    return _evaluate(_arithmetic.HYPOT, math.hypot, left, right)


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    name: str | None = None,
    dtype: DTypeLike = None,
) -> Symbol:
    """`num` evenly spaced values from start to stop."""
    return _internal._linspace(start, stop, num, endpoint, dtype=dtype, name=name)


def histogram(
    a: Symbol, bins: int | Symbol = 10, range: Sequence[float] | None = None, **kwargs: Any
) -> Symbol:
    """The counts and the edges, for so many equal bins in `range` or for the given edges."""
    if isinstance(bins, Symbol):
        return _internal._histogram(a, bins, **kwargs)
    return _internal._histogram(a, bin_cnt=bins, range=range, **kwargs)


def split_v2(
    ary: Symbol, indices_or_sections: _Ints, axis: int = 0, squeeze_axis: bool = False
) -> Symbol:
    """Cuts into so many equal parts, or at the given positions."""
    return ary.split_v2(indices_or_sections, axis, squeeze_axis)


def power(base: Symbol | float, exp: Symbol | float) -> Any:
    """base ** exp."""
    return _evaluate(_arithmetic.POWER, operator.pow, base, exp)


pow = power
