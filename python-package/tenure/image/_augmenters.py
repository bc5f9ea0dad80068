"""Steps that ImageIter applies to each picture."""

from __future__ import annotations

import json
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure import ndarray as nd
from tenure.image import _functions
from tenure.image._functions import Size
from tenure.ndarray import NDArray


class Augmenter:
    """The base of all steps. A subclass defines `__call__(src)`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def dumps(self) -> Any:
        """The step's name and arguments, as JSON."""
        described = [type(self).__name__.lower(), self._kwargs]
        return json.dumps(
            described,
            default=lambda each: (
                each.dumps() if isinstance(each, Augmenter) else np.asarray(each).tolist()
            ),
        )

    def __call__(self, src: NDArray) -> NDArray:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class SequentialAug(Augmenter):
    """Applies steps in order."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__(ts=ts)
        self.ts = ts

    def __call__(self, src: NDArray) -> NDArray:
        for step in self.ts:
            src = step(src)
        return src


class RandomOrderAug(Augmenter):
    """Applies steps in a random order."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__(ts=ts)
        self.ts = ts

    def __call__(self, src: NDArray) -> NDArray:
        return SequentialAug(random.sample(self.ts, len(self.ts)))(src)


class ResizeAug(Augmenter):
    """See `resize_short`."""

    def __init__(self, size: int, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.resize_short(src, self.size, self.interp)


class ForceResizeAug(Augmenter):
    """See `imresize`."""

    def __init__(self, size: Size, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.imresize(src, self.size[0], self.size[1], self.interp)


class RandomCropAug(Augmenter):
    """See `random_crop`."""

    def __init__(self, size: Size, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(Augmenter):
    """See `center_crop`."""

    def __init__(self, size: Size, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """See `random_size_crop`."""

    def __init__(self, size: Size, area: Any, ratio: Sequence[float], interp: int = 2) -> None:
        super().__init__(size=size, area=area, ratio=ratio, interp=interp)
        self.size, self.area, self.ratio, self.interp = size, area, ratio, interp

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


class BrightnessJitterAug(Augmenter):
    """Scales the brightness by a factor up to that far from 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)
        self.brightness = brightness

    def __call__(self, src: NDArray) -> NDArray:
        return nd.image.random_brightness(src, 1 - self.brightness, 1 + self.brightness)


class ContrastJitterAug(Augmenter):
    """Scales the contrast by a factor up to that far from 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)
        self.contrast = contrast

    def __call__(self, src: NDArray) -> NDArray:
        return nd.image.random_contrast(src, 1 - self.contrast, 1 + self.contrast)


class SaturationJitterAug(Augmenter):
    """Scales the saturation by a factor up to that far from 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)
        self.saturation = saturation

    def __call__(self, src: NDArray) -> NDArray:
        return nd.image.random_saturation(src, 1 - self.saturation, 1 + self.saturation)


class HueJitterAug(Augmenter):
    """Turns the hue by up to that share of half a circle."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)
        self.hue = hue

    def __call__(self, src: NDArray) -> NDArray:
        return nd.image.random_hue(src, -self.hue / 2, self.hue / 2)


class ColorJitterAug(RandomOrderAug):
    """The three changes, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        steps = (
            BrightnessJitterAug(brightness),
            ContrastJitterAug(contrast),
            SaturationJitterAug(saturation),
        )
        super().__init__([step for step in steps if any(step._kwargs.values())])


class LightingAug(Augmenter):
    """Adds the columns of `eigvec`, each times its eigenvalue and a normal number."""

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)
        self.alphastd, self.eigval, self.eigvec = alphastd, eigval, eigvec

    def __call__(self, src: NDArray) -> NDArray:
        weights = nd.random.normal(0, self.alphastd, 3) * nd.array(self.eigval)
        return src + nd.dot(nd.array(self.eigvec), weights)


class ColorNormalizeAug(Augmenter):
    """See `color_normalize`."""

    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean=mean, std=std)
        self.mean, self.std = mean, std

    def __call__(self, src: NDArray) -> NDArray:
        mean, std = (None if each is None else nd.array(each) for each in (self.mean, self.std))
        return _functions.color_normalize(src, mean, std)


class RandomGrayAug(Augmenter):
    """With probability `p`, makes all three channels grey."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: NDArray) -> NDArray:
        if random.random() >= self.p:
            return src
        return nd.dot(src, nd.array([[0.21] * 3, [0.72] * 3, [0.07] * 3]))


class HorizontalFlipAug(Augmenter):
    """With probability `p`, mirrors each row."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: NDArray) -> NDArray:
        return nd.flip(src, 1) if random.random() < self.p else src


class CastAug(Augmenter):
    """Converts to a type."""

    def __init__(self, typ: str = "float32") -> None:
        super().__init__(typ=typ)
        self.typ = typ

    def __call__(self, src: NDArray) -> NDArray:
        return src.astype(self.typ)


class _NaturalLightingAug(Augmenter):
    """See `nd.image.random_lighting`."""

    def __init__(self, alphastd: float) -> None:
        super().__init__(alphastd=alphastd)
        self.alphastd = alphastd

    def __call__(self, src: NDArray) -> NDArray:
        return nd.image.random_lighting(src, self.alphastd)


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """The usual steps. A `mean` or `std` of True is ImageNet's."""
    size = data_shape[2], data_shape[1]
    crop: Augmenter = (RandomCropAug if rand_crop else CenterCropAug)(size, inter_method)
    mean = (123.68, 116.28, 103.53) if mean is True else mean
    std = (58.395, 57.12, 57.375) if std is True else std
    steps = [
        (resize > 0, ResizeAug(resize, inter_method)),
        (
            True,
            RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method) if rand_resize else crop,
        ),
        (rand_mirror, HorizontalFlipAug(0.5)),
        (True, CastAug()),
        (brightness or contrast or saturation, ColorJitterAug(brightness, contrast, saturation)),
        (hue, HueJitterAug(hue)),
        (pca_noise, _NaturalLightingAug(pca_noise)),
        (rand_gray, RandomGrayAug(rand_gray)),
        (mean is not None or std is not None, ColorNormalizeAug(mean, std)),
    ]
    return [step for is_wanted, step in steps if is_wanted]
