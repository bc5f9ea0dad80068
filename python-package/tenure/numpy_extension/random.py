"""Random arrays beyond NumPy's."""

from __future__ import annotations

from typing import Any

from tenure import numpy as _np
from tenure.base import ArgumentError
from tenure.numpy.random import _checked, _shape
from tenure.random import seed

__all__ = ["bernoulli", "normal_n", "seed", "uniform_n"]


def bernoulli(
    prob: Any = None, logit: Any = None, size: Any = None, dtype: Any = None, ctx: Any = None
) -> Any:
    """1 with the given probability, and otherwise 0."""
    if (prob is None) == (logit is None):
        raise ArgumentError("give either prob or logit")
    chance = 1 / (1 + _np.exp(-logit)) if prob is None else _checked("prob", prob, 0, 1)
    draws = _np.random.uniform(size=_shape(size, chance), ctx=ctx)
    return (draws < chance).astype(dtype)


def _size(batch_shape: Any, first: Any, second: Any) -> tuple[int, ...]:
    batch = (batch_shape,) if isinstance(batch_shape, int) else tuple(batch_shape or ())
    return batch + _np.shape(first + second)


def uniform_n(
    low: Any = 0.0, high: Any = 1.0, batch_shape: Any = None, dtype: Any = None, ctx: Any = None
) -> Any:
    """A batch of draws, each in the shape of the parameters."""
    return _np.random.uniform(low, high, _size(batch_shape, low, high), dtype, ctx)


def normal_n(
    loc: Any = 0.0, scale: Any = 1.0, batch_shape: Any = None, dtype: Any = None, ctx: Any = None
) -> Any:
    """A batch of draws, each in the shape of the parameters."""
    return _np.random.normal(loc, scale, _size(batch_shape, loc, scale), dtype, ctx)
