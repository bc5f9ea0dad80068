"""Residual networks (He et al., 2015), and their second form, which activates first (2016)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenure.base import MismatchError
from tenure.gluon import nn
from tenure.gluon.block import Block, HybridBlock
from tenure.gluon.model_zoo.vision._parts import Classifier, chain, get_model, model, relu

__all__ = [
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "ResNetV1",
    "ResNetV2",
    "get_resnet",
    "resnet18_v1",
    "resnet18_v2",
    "resnet34_v1",
    "resnet34_v2",
    "resnet50_v1",
    "resnet50_v2",
    "resnet101_v1",
    "resnet101_v2",
    "resnet152_v1",
    "resnet152_v2",
]


def _conv(channels: int, size: int, stride: int = 1, in_channels: int = 0) -> Block:
    return nn.Conv2D(channels, size, stride, size // 2, use_bias=False, in_channels=in_channels)


class _UnitV1(HybridBlock):
    def _assemble(self, convolutions: Sequence[Block], shortcut: tuple[int, ...] | None) -> None:
        layers = [layer for each in convolutions for layer in (each, nn.BatchNorm(), relu())]
        self.body = chain(*layers[:-1])
        self.downsample = None if shortcut is None else chain(_conv(*shortcut), nn.BatchNorm())

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        body = self.body(x)
        return F.Activation(body + (x if self.downsample is None else self.downsample(x)), "relu")


class BasicBlockV1(_UnitV1):
    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        body = _conv(channels, 3, stride, in_channels), _conv(channels, 3, 1, channels)
        self._assemble(body, (channels, 1, stride, in_channels) if downsample else None)


class BottleneckV1(_UnitV1):
    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        narrow = channels // 4
        body = nn.Conv2D(narrow, 1, stride), _conv(narrow, 3, 1, narrow), nn.Conv2D(channels, 1)
        self._assemble(body, (channels, 1, stride, in_channels) if downsample else None)


class _UnitV2(HybridBlock):
    def _assemble(
        self, convolutions: Sequence[tuple[int, ...]], shortcut: tuple[int, ...] | None
    ) -> None:
        self._depth = len(convolutions)
        for number, sizes in enumerate(convolutions, 1):
            setattr(self, f"bn{number}", nn.BatchNorm())
            setattr(self, f"conv{number}", _conv(*sizes))
        self.downsample = None if shortcut is None else _conv(*shortcut)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        shortcut = x
        for number in range(1, self._depth + 1):
            x = F.Activation(getattr(self, f"bn{number}")(x), "relu")
            if number == 1 and self.downsample is not None:
                shortcut = self.downsample(x)
            x = getattr(self, f"conv{number}")(x)
        return x + shortcut


class BasicBlockV2(_UnitV2):
    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        body = (channels, 3, stride, in_channels), (channels, 3, 1, channels)
        self._assemble(body, (channels, 1, stride, in_channels) if downsample else None)


class BottleneckV2(_UnitV2):
    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        narrow = channels // 4
        body = (narrow, 1), (narrow, 3, stride, narrow), (channels, 1)
        self._assemble(body, (channels, 1, stride, in_channels) if downsample else None)


class _ResNet(Classifier):
    """Stage i has `layers[i]` units of `channels[i + 1]`. A `thumbnail` is not shrunk at first."""

    _activates_first: bool

    def __init__(
        self,
        block: type[HybridBlock],
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(layers) != len(channels) - 1:
            raise MismatchError("channels needs one number more than layers")
        with self.name_scope():
            self.features = features = chain()
            if self._activates_first:
                features.add(nn.BatchNorm(scale=False, center=False))
            if thumbnail:
                features.add(_conv(channels[0], 3))
            else:
                features.add(
                    _conv(channels[0], 7, 2), nn.BatchNorm(), relu(), nn.MaxPool2D(3, 2, 1)
                )
            for number, count in enumerate(layers):
                features.add(_stage(block, number, count, *channels[number : number + 2]))
            if self._activates_first:
                features.add(nn.BatchNorm(), relu(), nn.GlobalAvgPool2D(), nn.Flatten())
            else:
                features.add(nn.GlobalAvgPool2D())
            self.output = nn.Dense(classes, in_units=channels[-1])


def _stage(unit: Any, number: int, count: int, inputs: int, outputs: int) -> Block:
    stage = chain(prefix=f"stage{number + 1}_")
    with stage.name_scope():
        stage.add(
            unit(outputs, 2 if number else 1, outputs != inputs, in_channels=inputs, prefix="")
        )
        stage.add(
            *(unit(outputs, 1, False, in_channels=outputs, prefix="") for _ in range(count - 1))
        )
    return stage


class ResNetV1(_ResNet):
    _activates_first = False


class ResNetV2(_ResNet):
    _activates_first = True


def get_resnet(version: int, num_layers: int, *args: Any, **kwargs: Any) -> Any:
    return get_model(f"resnet{num_layers}_v{version}", *args, **kwargs)


_NARROW, _WIDE = (64, 64, 128, 256, 512), (64, 256, 512, 1024, 2048)
resnet18_v1 = model("resnet18_v1", ResNetV1, BasicBlockV1, (2, 2, 2, 2), _NARROW)
resnet34_v1 = model("resnet34_v1", ResNetV1, BasicBlockV1, (3, 4, 6, 3), _NARROW)
resnet50_v1 = model("resnet50_v1", ResNetV1, BottleneckV1, (3, 4, 6, 3), _WIDE)
resnet101_v1 = model("resnet101_v1", ResNetV1, BottleneckV1, (3, 4, 23, 3), _WIDE)
resnet152_v1 = model("resnet152_v1", ResNetV1, BottleneckV1, (3, 8, 36, 3), _WIDE)
resnet18_v2 = model("resnet18_v2", ResNetV2, BasicBlockV2, (2, 2, 2, 2), _NARROW)
resnet34_v2 = model("resnet34_v2", ResNetV2, BasicBlockV2, (3, 4, 6, 3), _NARROW)
resnet50_v2 = model("resnet50_v2", ResNetV2, BottleneckV2, (3, 4, 6, 3), _WIDE)
resnet101_v2 = model("resnet101_v2", ResNetV2, BottleneckV2, (3, 4, 23, 3), _WIDE)
resnet152_v2 = model("resnet152_v2", ResNetV2, BottleneckV2, (3, 8, 36, 3), _WIDE)
