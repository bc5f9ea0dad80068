"""Transforms of a picture. A size is (width, height), or one number for both."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tenure import image
from tenure._dtypes import DTypeLike
from tenure.gluon.block import Block, HybridBlock
from tenure.gluon.data.dataset import _works_on_batches
from tenure.gluon.nn import Lambda, Sequential

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "Normalize",
    "RandomApply",
    "RandomBrightness",
    "RandomColorJitter",
    "RandomContrast",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomHue",
    "RandomLighting",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "Resize",
    "Rotate",
    "ToTensor",
]

_Size = int | Sequence[int]


def _pair(size: _Size) -> Sequence[int]:
    return size if isinstance(size, Sequence) else (size, size)


class Compose(Sequential):
    """Applies transforms one after another."""

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        super().__init__()
        self.add(*(each if isinstance(each, Block) else Lambda(each) for each in transforms))

    @property
    def _takes_batches(self) -> bool:
        return all(map(_works_on_batches, self))


class Cast(HybridBlock):
    """Converts to a type."""

    _takes_batches = True

    def __init__(self, dtype: DTypeLike = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.cast(x, self._dtype)


class ToTensor(HybridBlock):
    """From (height, width, channels) in 0..255 to float32 (channels, height, width) in 0..1."""

    _takes_batches = True

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.to_tensor(x)


class Normalize(HybridBlock):
    """(x - mean) / std for (channels, height, width); each is a number, or one for each channel."""

    _takes_batches = True

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__()
        self._mean, self._std = mean, std

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.normalize(x, self._mean, self._std)


class Resize(HybridBlock):
    """To a size; with `keep_ratio`, one number is the shorter side."""

    _takes_batches = True

    def __init__(self, size: _Size, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__()
        self._size, self._keep_ratio, self._interpolation = size, keep_ratio, interpolation

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.resize(x, self._size, self._keep_ratio, self._interpolation)


class CropResize(HybridBlock):
    """Cuts out a rectangle, and resizes it if there is a `size`."""

    _takes_batches = True

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: _Size | None = None,
        interpolation: int | None = None,
    ) -> None:
        super().__init__()
        self._x, self._y, self._width, self._height, self._size, self._interpolation = (
            x,
            y,
            width,
            height,
            size,
            interpolation,
        )

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        part = F.image.crop(x, self._x, self._y, self._width, self._height)
        return F.image.resize(part, self._size, False, self._interpolation) if self._size else part


class CenterCrop(Block):
    """The middle. A picture that is too small is scaled up."""

    def __init__(self, size: _Size, interpolation: int = 1) -> None:
        super().__init__()
        self._size, self._interpolation = size, interpolation

    def forward(self, x: Any) -> Any:
        return image.center_crop(x, _pair(self._size), self._interpolation)[0]


class RandomResizedCrop(Block):
    """A part whose share of the area and whose aspect are in those ranges, resized."""

    def __init__(
        self,
        size: _Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        super().__init__()
        self._size, self._scale, self._ratio, self._interpolation = (
            size,
            scale,
            ratio,
            interpolation,
        )

    def forward(self, x: Any) -> Any:
        return image.random_size_crop(
            x, _pair(self._size), self._scale, self._ratio, self._interpolation
        )[0]


class RandomFlipLeftRight(HybridBlock):
    """Mirrors each row, half of the time."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.random_flip_left_right(x)


class RandomFlipTopBottom(HybridBlock):
    """Mirrors each column, half of the time."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.random_flip_top_bottom(x)


class RandomBrightness(HybridBlock):
    """Scales the brightness by a factor up to that far from 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__()
        self._brightness = brightness

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.random_brightness(x, max(0, 1 - self._brightness), 1 + self._brightness)


class RandomContrast(HybridBlock):
    """Scales the contrast by a factor up to that far from 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__()
        self._contrast = contrast

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.random_contrast(x, max(0, 1 - self._contrast), 1 + self._contrast)


class RandomSaturation(HybridBlock):
    """Scales the saturation by a factor up to that far from 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__()
        self._saturation = saturation

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.random_saturation(x, max(0, 1 - self._saturation), 1 + self._saturation)


class RandomHue(HybridBlock):
    """Turns the hue by up to that share of the circle."""

    def __init__(self, hue: float) -> None:
        super().__init__()
        self._hue = hue

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.random_hue(x, max(0, 1 - self._hue), 1 + self._hue)


class RandomColorJitter(HybridBlock):
    """All four of those changes."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__()
        self._brightness, self._contrast, self._saturation, self._hue = (
            brightness,
            contrast,
            saturation,
            hue,
        )

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.random_color_jitter(
            x, self._brightness, self._contrast, self._saturation, self._hue
        )


class RandomLighting(HybridBlock):
    """Adds the principal components of natural colours, with weights of deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__()
        self._alpha = alpha

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.image.random_lighting(x, self._alpha)


class Rotate(Block):
    """See `image.imrotate`."""

    def __init__(
        self, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        super().__init__()
        self._rotation_degrees, self._zoom_in, self._zoom_out = rotation_degrees, zoom_in, zoom_out

    def forward(self, x: Any) -> Any:
        return image.imrotate(x, self._rotation_degrees, self._zoom_in, self._zoom_out)


class RandomRotation(Block):
    """See `image.random_rotate`."""

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        self._angle_limits, self._zoom_in, self._zoom_out, self._rotate_with_proba = (
            angle_limits,
            zoom_in,
            zoom_out,
            rotate_with_proba,
        )

    def forward(self, x: Any) -> Any:
        if random.random() >= self._rotate_with_proba:
            return x
        return image.random_rotate(x, self._angle_limits, self._zoom_in, self._zoom_out)


class RandomApply(Block):
    """Applies a transform with probability `p`."""

    def __init__(self, transforms: Callable[[Any], Any], p: float = 0.5) -> None:
        super().__init__()
        self._transforms, self._p = transforms, p

    def forward(self, x: Any) -> Any:
        return self._transforms(x) if random.random() < self._p else x
