"""Linear algebra on the matrices in the last two axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as onp

from tenure import ndarray as nd
from tenure.base import ArgumentError, _lacking, _refuse
from tenure.ndarray import _internal, op
from tenure.numpy._elementwise import isfinite, where
from tenure.numpy._types import (
    all_arrays,
    cast,
    floating,
    widened,
)

__all__ = ["cholesky", "det", "eigh", "eigvalsh", "inv", "norm", "qr", "slogdet", "solve"]


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = floating(x)
    if ord in (None, "fro"):
        return op.norm(x, 2, axis, keepdims=keepdims)
    axes = tuple(range(x.ndim)) if axis is None else tuple(onp.atleast_1d(axis).tolist())
    extreme = op.max if ord != "nuc" and ord > 0 else op.min
    if len(axes) == 2:
        _refuse(f"the matrix norm {ord!r}", ord not in (1, -1, math.inf, -math.inf))
        return extreme(op.sum(op.abs(x), axes[abs(ord) != 1], keepdims=True), axes, keepdims)
    if len(axes) != 1:
        raise ArgumentError(f"a norm is over one axis or two, not {len(axes)}")
    if abs(ord) == math.inf:
        return extreme(op.abs(x), axes, keepdims)
    if ord == 0:
        return op.sum(op.abs(op.sign(x)), axes, keepdims)
    if ord in (1, 2):
        return op.norm(x, int(ord), axes, keepdims=keepdims)
    sizes = op.abs(widened(x))
    # In units of the size that matters most, no power leaves the range of the type.
    # The padding changes no extreme, and gives an empty axis one.
    widths = [n for each in range(x.ndim) for n in (0, int(each == axes[0] % x.ndim))]
    padding = 0 if ord > 0 else math.inf
    unit = op.BlockGrad(extreme(op.pad(sizes, "constant", widths, padding), axes, True))
    unit = where(isfinite(unit) & (unit > 0), unit, 1)
    sizes = sizes / unit
    is_nothing = op.logical_not(sizes) * (ord > 0)  # A power below 1 has no finite slope at 0.
    total = op.sum((sizes + is_nothing) ** ord * (1 - is_nothing), axes, True)
    is_zero = op.logical_not(total) * (ord > 0)  # There the gradient is taken as 0.
    result = cast((total + is_zero) ** (1 / ord) * (1 - is_zero) * unit, x.dtype)
    return result if keepdims else op.squeeze(result, axes)


def inv(a: Any) -> Any:
    return nd.linalg.inverse(floating(a))


def det(a: Any) -> Any:
    return nd.linalg.det(floating(a))


def slogdet(a: Any) -> tuple[Any, ...]:
    return tuple(nd.linalg.slogdet(floating(a)))


def cholesky(a: Any) -> Any:
    return nd.linalg.potrf(floating(a))


def solve(a: Any, b: Any) -> Any:
    a, b = map(floating, all_arrays(a, b))
    return _internal._solve(a, b[..., None])[..., 0] if b.ndim < a.ndim else _internal._solve(a, b)


def _flipped(a: Any) -> Any:
    return op.swapaxes(floating(a), -1, -2)


def eigh(a: Any, UPLO: str = "L") -> tuple[Any, Any]:
    vectors, values = nd.linalg.syevd(floating(a) if UPLO == "L" else _flipped(a))
    return values, _flipped(vectors)


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return eigh(a, UPLO)[0]


def qr(a: Any) -> tuple[Any, ...]:
    """For matrices with at least as many rows as columns."""
    return tuple(map(_flipped, nd.linalg.gelqf(_flipped(a))))


__getattr__ = _lacking(__name__, {"such function": "[a-z].*"})
