"""SqueezeNet (Iandola, 2016)."""

from __future__ import annotations

from typing import Any

from tenure.base import MismatchError
from tenure.gluon import nn
from tenure.gluon.block import Block
from tenure.gluon.model_zoo.vision._parts import Classifier, branches, chain, model, relu

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]


def _fire(narrow: int) -> Block:
    def unit(channels: int, size: int) -> Block:
        return chain(nn.Conv2D(channels, size, padding=size // 2), relu())

    return chain(unit(narrow, 1), branches(unit(4 * narrow, 1), unit(4 * narrow, 3)))


class SqueezeNet(Classifier):
    """`version` is "1.0" or "1.1"."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if version not in ("1.0", "1.1"):
            raise MismatchError(f"the version must be '1.0' or '1.1', not {version!r}")
        first, pools = ((96, 7), (0, 3, 7)) if version == "1.0" else ((64, 3), (0, 2, 4))
        with self.name_scope():
            self.features = chain(nn.Conv2D(*first, 2), relu())
            for number in range(8):
                if number in pools:
                    self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True))
                self.features.add(_fire(16 * (1 + number // 2)))
            self.features.add(nn.Dropout(0.5))
            self.output = chain(nn.Conv2D(classes, 1), relu(), nn.AvgPool2D(13), nn.Flatten())


squeezenet1_0 = model("squeezenet1.0", SqueezeNet, "1.0")
squeezenet1_1 = model("squeezenet1.1", SqueezeNet, "1.1")
