"""Inception v3 (Szegedy et al., 2015), for pictures of 299 by 299 pixels."""

from __future__ import annotations

from typing import Any

from tenure.gluon import nn
from tenure.gluon.block import Block
from tenure.gluon.contrib.nn import HybridConcurrent
from tenure.gluon.model_zoo.vision._parts import Classifier, branches, chain, model, relu

__all__ = ["Inception3", "inception_v3"]


def _unit(
    channels: int, height: int, width: int = 0, stride: int = 1, padded: bool = True
) -> Block:
    size = height, width or height
    padding = [side // 2 if padded and stride == 1 else 0 for side in size]
    return chain(
        nn.Conv2D(channels, size, stride, padding, use_bias=False),
        nn.BatchNorm(epsilon=0.001),
        relu(),
    )


def _path(*units: tuple[Any, ...]) -> Block:
    return chain(*(_unit(*sizes) for sizes in units))


def _averaged(channels: int) -> Block:
    return chain(nn.AvgPool2D(3, 1, 1), _unit(channels, 1))


def _shrunk() -> Block:
    return chain(nn.MaxPool2D(3, 2))


def _forked(*units: tuple[int, ...]) -> Block:
    return chain(_path(*units), branches(_path((384, 1, 3)), _path((384, 3, 1))))


def _mixture(kind: str, n: int) -> list[Block]:
    """The branches of one of the five kinds of module. `n` is the width that varies in its kind."""
    if kind == "A":
        return [
            _path((64, 1)),
            _path((48, 1), (64, 5)),
            _path((64, 1), (96, 3), (96, 3)),
            _averaged(n),
        ]
    if kind == "B":
        return [_path((384, 3, 3, 2)), _path((64, 1), (96, 3), (96, 3, 3, 2)), _shrunk()]
    if kind == "C":
        return [
            _path((192, 1)),
            _path((n, 1), (n, 1, 7), (192, 7, 1)),
            _path((n, 1), (n, 7, 1), (n, 1, 7), (n, 7, 1), (192, 1, 7)),
            _averaged(192),
        ]
    if kind == "D":
        return [
            _path((192, 1), (320, 3, 3, 2)),
            _path((192, 1), (192, 1, 7), (192, 7, 1), (192, 3, 3, 2)),
            _shrunk(),
        ]
    return [_path((320, 1)), _forked((384, 1)), _forked((448, 1), (384, 3)), _averaged(192)]


_MODULES = {
    "A1": 32,
    "A2": 64,
    "A3": 64,
    "B": 0,
    "C1": 128,
    "C2": 160,
    "C3": 160,
    "C4": 192,
    "D": 0,
    "E1": 0,
    "E2": 0,
}


class Inception3(Classifier):
    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(
                _unit(32, 3, stride=2), _unit(32, 3, padded=False), _unit(64, 3), nn.MaxPool2D(3, 2)
            )
            self.features.add(_unit(80, 1), _unit(192, 3, padded=False), nn.MaxPool2D(3, 2))
            for name, width in _MODULES.items():
                self.features.add(module := HybridConcurrent(1, f"{name}_"))
                with module.name_scope():
                    module.add(*_mixture(name[0], width))
            self.features.add(nn.AvgPool2D(8), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


inception_v3 = model("inceptionv3", Inception3)
