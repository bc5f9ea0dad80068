"""The functions of `nd.random` and `sym.random`, which differ only in the operators they call."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tenure import _native
from tenure._dtypes import DTypeLike
from tenure.base import ArgumentError, _Ints


class Distributions:
    """Parameters are all numbers, or all arrays; then `shape` values are drawn for each element."""

    def __init__(self, internal: Any) -> None:
        self._internal = internal

    def _draw(
        self,
        name: str,
        parameters: tuple[Any, ...],
        shape: Any,
        dtype: DTypeLike,
        ctx: Any,
        out: Any,
        more: dict[str, Any],
    ) -> Any:
        are_arrays = {isinstance(each, _native.Handle) for each in parameters}
        if are_arrays == {True}:
            function = getattr(self._internal, f"_sample_{name}")
            return function(*parameters, shape=shape, dtype=dtype, out=out, **more)
        if True in are_arrays:
            raise ArgumentError("a distribution's parameters must all be numbers, or all be arrays")
        if out is not None:
            shape, dtype = out.shape if shape is None else shape, dtype or out.dtype
        function = getattr(self._internal, f"_random_{name}")
        return function(*parameters, shape=shape, dtype=dtype, ctx=ctx, out=out, **more)

    def uniform(
        self,
        low: Any = 0,
        high: Any = 1,
        shape: _Ints | None = None,
        dtype: DTypeLike = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Uniform on [low, high)."""
        return self._draw("uniform", (low, high), shape, dtype, ctx, out, kwargs)

    def normal(
        self,
        loc: Any = 0,
        scale: Any = 1,
        shape: _Ints | None = None,
        dtype: DTypeLike = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Normal, with that mean and standard deviation."""
        return self._draw("normal", (loc, scale), shape, dtype, ctx, out, kwargs)

    def randint(
        self,
        low: Any,
        high: Any,
        shape: _Ints | None = None,
        dtype: DTypeLike = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Integers uniform on [low, high), by default int32."""
        return self._draw("randint", (low, high), shape, dtype, ctx, out, kwargs)

    def gamma(
        self,
        alpha: Any = 1,
        beta: Any = 1,
        shape: _Ints | None = None,
        dtype: DTypeLike = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Gamma-distributed, with shape alpha and scale beta."""
        return self._draw("gamma", (alpha, beta), shape, dtype, ctx, out, kwargs)

    def exponential(
        self,
        scale: Any = 1,
        shape: _Ints | None = None,
        dtype: DTypeLike = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Exponential, with mean `scale`."""
        is_zero = not isinstance(scale, _native.Handle) and scale == 0
        return self._draw(
            "exponential", (math.inf if is_zero else 1.0 / scale,), shape, dtype, ctx, out, kwargs
        )

    def poisson(
        self,
        lam: Any = 1,
        shape: _Ints | None = None,
        dtype: DTypeLike = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Poisson-distributed, with mean `lam`."""
        return self._draw("poisson", (lam,), shape, dtype, ctx, out, kwargs)

    def negative_binomial(
        self,
        k: Any = 1,
        p: Any = 1,
        shape: _Ints | None = None,
        dtype: DTypeLike = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """The number of other outcomes before the k-th that has probability p."""
        return self._draw("negative_binomial", (k, p), shape, dtype, ctx, out, kwargs)

    def generalized_negative_binomial(
        self,
        mu: Any = 1,
        alpha: Any = 1,
        shape: _Ints | None = None,
        dtype: DTypeLike = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Negative binomial, with mean mu and variance mu + alpha * mu²."""
        return self._draw(
            "generalized_negative_binomial", (mu, alpha), shape, dtype, ctx, out, kwargs
        )

    def randn(self, *shape: int, **kwargs: Any) -> Any:
        """`normal`, with the shape as separate arguments."""
        return self.normal(shape=shape or None, **kwargs)

    def multinomial(
        self,
        data: Any,
        shape: _Ints | None = None,
        get_prob: bool = False,
        out: Any = None,
        dtype: DTypeLike = "int32",
        **kwargs: Any,
    ) -> Any:
        """Indices along the last axis, which holds their probabilities."""
        return self._internal._sample_multinomial(data, shape, get_prob, dtype, out=out, **kwargs)

    def like(self, name: str, **defaults: float) -> Callable[..., Any]:
        """The function that draws from a distribution in another array's shape and type."""

        def draw(data: Any, *args: float, **kwargs: Any) -> Any:
            given = defaults | dict(zip(defaults, args, strict=False))
            values = [kwargs.pop(key, value) for key, value in given.items()]
            zeros = data.zeros_like()
            function = getattr(self._internal, f"_sample_{name}")
            return function(*(zeros + value for value in values), **kwargs)

        draw.__name__, draw.__doc__ = f"{name}_like", f"`{name}`, in the shape and type of `data`."
        return draw
