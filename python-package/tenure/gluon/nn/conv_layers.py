"""Layers with a window over (batch, channels, ...) data. A size may be one number for all axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from tenure.gluon.block import HybridBlock
from tenure.gluon.nn._pooling import (
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    GlobalAvgPool1D,
    GlobalAvgPool2D,
    GlobalAvgPool3D,
    GlobalMaxPool1D,
    GlobalMaxPool2D,
    GlobalMaxPool3D,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
)
from tenure.gluon.nn._window import Sizes, check_layout, per_axis
from tenure.gluon.nn.basic_layers import _Affine
from tenure.gluon.parameter._parameter import Init

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "ReflectionPad2D",
]


class _Convolution(_Affine):
    _rank: ClassVar[int]
    _operator: ClassVar[str] = "Convolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_layout(layout, self._rank)
        self._options: dict[str, Any] = {
            "kernel": per_axis(kernel_size, self._rank, "kernel_size"),
            "stride": per_axis(strides, self._rank, "strides"),
            "dilate": per_axis(dilation, self._rank, "dilation"),
            "pad": per_axis(padding, self._rank, "padding"),
            "num_filter": channels,
            "num_group": groups,
            "no_bias": not use_bias,
        }
        self._declare(
            self._weight_shape(in_channels),
            channels,
            use_bias,
            activation,
            (weight_initializer, bias_initializer),
        )

    def _alias(self) -> str:
        return "conv"

    def _weight_shape(self, in_channels: int) -> tuple[int, ...]:
        options = self._options
        return options["num_filter"], in_channels // options["num_group"], *options["kernel"]

    def _inputs(self) -> int | None:
        per_group = self._size(1)
        return per_group and per_group * self._options["num_group"]

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        return self._activate(
            getattr(F, self._operator)(x, weight, bias, name="fwd", **self._options)
        )

    def __repr__(self) -> str:
        options = self._options
        parts = [
            f"{self._inputs()} -> {options['num_filter']}",
            f"kernel_size={options['kernel']}",
            f"stride={options['stride']}",
        ]
        parts += [f"padding={options['pad']}"] * any(options["pad"])
        parts += [f"dilation={options['dilate']}"] * (set(options["dilate"]) != {1})
        parts += [f"groups={options['num_group']}"] * (options["num_group"] != 1)
        parts += ["bias=False"] * options["no_bias"] + [repr(self.act)] * (self.act is not None)
        return f"{type(self).__name__}({', '.join(parts)})"


class _Transposed(_Convolution):
    _operator = "Deconvolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """The arguments after `output_padding` are those of a convolution, from `dilation` on."""
        super().__init__(channels, kernel_size, strides, padding, *args, **kwargs)
        self._options["adj"] = per_axis(output_padding, self._rank, "output_padding")

    def _weight_shape(self, in_channels: int) -> tuple[int, ...]:
        options = self._options
        return in_channels, options["num_filter"] // options["num_group"], *options["kernel"]

    def _inputs(self) -> int | None:
        return self._size(0)


class Conv1D(_Convolution):
    """A convolution over (batch, channels, width)."""

    _rank = 1


class Conv2D(_Convolution):
    """A convolution over (batch, channels, height, width)."""

    _rank = 2


class Conv3D(_Convolution):
    """A convolution over (batch, channels, depth, height, width)."""

    _rank = 3


class Conv1DTranspose(_Transposed):
    """The transpose of Conv1D."""

    _rank = 1


class Conv2DTranspose(_Transposed):
    """The transpose of Conv2D."""

    _rank = 2


class Conv3DTranspose(_Transposed):
    """The transpose of Conv3D."""

    _rank = 3


class ReflectionPad2D(HybridBlock):
    """Mirrors images about their edges, by one width or by the eight that `nd.pad` takes."""

    def __init__(self, padding: int | Sequence[int] = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._padding = padding if isinstance(padding, Sequence) else (0,) * 4 + (padding,) * 4

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.pad(x, mode="reflect", pad_width=self._padding)
