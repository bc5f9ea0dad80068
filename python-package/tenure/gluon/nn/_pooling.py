"""Pooling over (batch, channels, ...) data. The stride is by default the window's size."""

from __future__ import annotations

from typing import Any, ClassVar

from tenure.gluon.block import HybridBlock
from tenure.gluon.nn._window import Sizes, check_layout, per_axis


class _Pooling(HybridBlock):
    _rank: ClassVar[int]
    _type: ClassVar[str]

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_layout(layout, self._rank)
        self._options: dict[str, Any] = {
            "kernel": per_axis(pool_size, self._rank, "pool_size"),
            "stride": per_axis(pool_size if strides is None else strides, self._rank, "strides"),
            "pad": per_axis(padding, self._rank, "padding"),
            "pool_type": self._type,
            "pooling_convention": "full" if ceil_mode else "valid",
            "count_include_pad": count_include_pad,
        }

    def _alias(self) -> str:
        return "pool"

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Pooling(x, name="fwd", **self._options)

    def __repr__(self) -> str:
        options = self._options
        return (
            f"{type(self).__name__}(size={options['kernel']}, stride={options['stride']}, "
            f"padding={options['pad']}, ceil_mode={options['pooling_convention'] == 'full'})"
        )


class _LayoutFirst(_Pooling):
    """Some of MXNet's layers take `layout` before `ceil_mode`."""

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            pool_size, strides, padding, ceil_mode, layout, count_include_pad, **kwargs
        )


class _Global(_Pooling):
    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        super().__init__(1, None, 0, True, layout, **kwargs)
        self._options["global_pool"] = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class MaxPool1D(_LayoutFirst):
    """The maximum of each window of (batch, channels, width)."""

    _rank, _type = 1, "max"


class MaxPool2D(_LayoutFirst):
    """The maximum of each window of (batch, channels, height, width)."""

    _rank, _type = 2, "max"


class MaxPool3D(_Pooling):
    """The maximum of each window of (batch, channels, depth, height, width)."""

    _rank, _type = 3, "max"


class AvgPool1D(_LayoutFirst):
    """The mean of each window of (batch, channels, width)."""

    _rank, _type = 1, "avg"


class AvgPool2D(_Pooling):
    """The mean of each window of (batch, channels, height, width)."""

    _rank, _type = 2, "avg"


class AvgPool3D(_Pooling):
    """The mean of each window of (batch, channels, depth, height, width)."""

    _rank, _type = 3, "avg"


class GlobalMaxPool1D(_Global):
    """The maximum of each channel of (batch, channels, width)."""

    _rank, _type = 1, "max"


class GlobalMaxPool2D(_Global):
    """The maximum of each channel of (batch, channels, height, width)."""

    _rank, _type = 2, "max"


class GlobalMaxPool3D(_Global):
    """The maximum of each channel of (batch, channels, depth, height, width)."""

    _rank, _type = 3, "max"


class GlobalAvgPool1D(_Global):
    """The mean of each channel of (batch, channels, width)."""

    _rank, _type = 1, "avg"


class GlobalAvgPool2D(_Global):
    """The mean of each channel of (batch, channels, height, width)."""

    _rank, _type = 2, "avg"


class GlobalAvgPool3D(_Global):
    """The mean of each channel of (batch, channels, depth, height, width)."""

    _rank, _type = 3, "avg"
