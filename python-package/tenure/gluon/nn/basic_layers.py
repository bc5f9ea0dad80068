"""Dense and other layers without a window. An input size of 0 is inferred."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure._dtypes import DTypeLike
from tenure.base import ArgumentError, _refuse
from tenure.gluon.block import HybridBlock
from tenure.gluon.nn._containers import HybridLambda, HybridSequential, Lambda, Sequential
from tenure.gluon.nn._normalization import (
    BatchNorm,
    BatchNormReLU,
    GroupNorm,
    InstanceNorm,
    LayerNorm,
)
from tenure.gluon.nn.activations import Activation
from tenure.gluon.parameter._parameter import Init

__all__ = [
    "BatchNorm",
    "BatchNormReLU",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "GroupNorm",
    "HybridLambda",
    "HybridSequential",
    "InstanceNorm",
    "Lambda",
    "LayerNorm",
    "Sequential",
]


class _Affine(HybridBlock):
    """What dense and convolutional layers share: a weight, a bias and an activation."""

    def _declare(
        self,
        weight_shape: tuple[int, ...],
        outputs: int,
        use_bias: bool,
        activation: str | None,
        initializers: tuple[Init, Init],
        dtype: DTypeLike = np.float32,
    ) -> None:
        common = {"dtype": dtype, "allow_deferred_init": True}
        self.weight = self.params.get("weight", shape=weight_shape, init=initializers[0], **common)
        self.bias = (
            self.params.get("bias", shape=(outputs,), init=initializers[1], **common)
            if use_bias
            else None
        )
        with self.name_scope():
            self.act = (
                None if activation is None else Activation(activation, prefix=f"{activation}_")
            )

    def _activate(self, x: Any) -> Any:
        return x if self.act is None else self.act(x)

    def _size(self, axis: int) -> int | None:
        return (self.weight.shape or ())[axis] or None


class Dense(_Affine):
    """activation(dot(x, weight.T) + bias). With `flatten`, all axes after the first are inputs."""

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = "float32",
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._flatten = units, flatten
        self._declare(
            (units, in_units),
            units,
            use_bias,
            activation,
            (weight_initializer, bias_initializer),
            dtype,
        )

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        return self._activate(
            F.FullyConnected(
                x,
                weight,
                bias,
                self._units,
                no_bias=bias is None,
                flatten=self._flatten,
                name="fwd",
            )
        )

    def __repr__(self) -> str:
        return f"Dense({self._size(1)} -> {self._units}, {self.act or 'linear'})"


class Dropout(HybridBlock):
    """In training, drops a share `rate` of the elements; along `axes`, all or none."""

    def __init__(self, rate: float, axes: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd")

    def __repr__(self) -> str:
        return f"Dropout(p = {self._rate}, axes={self._axes})"


class Flatten(HybridBlock):
    """Merges all axes after the first."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Flatten(x)

    def __repr__(self) -> str:
        return "Flatten"


class Embedding(HybridBlock):
    """Looks up a learned vector of `output_dim` values for each index below `input_dim`.

    An index that is negative or too large is an error, or with `mode="clip"` takes the nearest row.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Init = None,
        sparse_grad: bool = False,
        mode: str = "raise",
        **kwargs: Any,
    ) -> None:
        _refuse("sparse_grad", sparse_grad)
        if mode not in ("raise", "clip"):
            raise ArgumentError(f"mode must be 'raise' or 'clip', not {mode!r}")
        super().__init__(**kwargs)
        self._sizes = input_dim, output_dim
        self._mode = None if mode == "raise" else mode  # MXNet refuses a file that names a mode.
        self.weight = self.params.get(
            "weight", shape=self._sizes, init=weight_initializer, dtype=dtype
        )

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        return F.Embedding(
            x, weight, *self._sizes, dtype=self.weight.dtype, mode=self._mode, name="fwd"
        )

    def __repr__(self) -> str:
        return f"Embedding({self._sizes[0]} -> {self._sizes[1]}, {self.weight.dtype})"
