"""MobileNet (Howard et al., 2017), and its second version (Sandler et al., 2018)."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from tenure.gluon import nn
from tenure.gluon.block import Block, HybridBlock
from tenure.gluon.model_zoo.vision._parts import Classifier, chain, loader, model, relu

__all__ = [
    "RELU6",
    "LinearBottleneck",
    "MobileNet",
    "MobileNetV2",
    "get_mobilenet",
    "get_mobilenet_v2",
    "mobilenet0_5",
    "mobilenet0_25",
    "mobilenet0_75",
    "mobilenet1_0",
    "mobilenet_v2_0_5",
    "mobilenet_v2_0_25",
    "mobilenet_v2_0_75",
    "mobilenet_v2_1_0",
]


class RELU6(HybridBlock):
    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.clip(x, 0, 6, name="relu6")


def _unit(channels: int, size: int = 1, stride: int = 1, groups: int = 1) -> list[Block]:
    return [
        nn.Conv2D(channels, size, stride, size // 2, groups=groups, use_bias=False),
        nn.BatchNorm(),
    ]


class MobileNet(Classifier):
    """`multiplier` scales the number of channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        widths = [32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
        with self.name_scope():
            self.features = chain(*_unit(int(32 * multiplier), 3, 2), relu())
            for old, new in pairwise(widths):
                depth, stride = int(old * multiplier), 2 if 64 <= old < new else 1
                self.features.add(
                    *_unit(depth, 3, stride, depth), relu(), *_unit(int(new * multiplier)), relu()
                )
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


class LinearBottleneck(HybridBlock):
    """Widens by the factor `t`, filters each channel, and narrows with no activation."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_shortcut, wide = stride == 1 and in_channels == channels, in_channels * t
        with self.name_scope():
            self.out = nn.HybridSequential()
            self.out.add(
                *_unit(wide), RELU6(), *_unit(wide, 3, stride, wide), RELU6(), *_unit(channels)
            )

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.out(x) + x if self.use_shortcut else self.out(x)


class MobileNetV2(Classifier):
    """`multiplier` scales the number of channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        channels = int(32 * multiplier)
        with self.name_scope():
            self.features = chain(prefix="features_")
            self.output = chain(prefix="output_")
        with self.features.name_scope():
            self.features.add(*_unit(channels, 3, 2), RELU6())
            for width, count, stride in [
                (16, 1, 1),
                (24, 2, 2),
                (32, 3, 2),
                (64, 4, 2),
                (96, 3, 1),
                (160, 3, 2),
                (320, 1, 1),
            ]:
                for number in range(count):
                    old, channels = channels, int(width * multiplier)
                    self.features.add(
                        LinearBottleneck(
                            old, channels, 1 if width == 16 else 6, 1 if number else stride
                        )
                    )
            self.features.add(*_unit(int(1280 * max(multiplier, 1))), RELU6(), nn.GlobalAvgPool2D())
        with self.output.name_scope():
            self.output.add(nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten())


def get_mobilenet(multiplier: float, *args: Any, **kwargs: Any) -> Any:
    return loader(f"mobilenet{float(multiplier)}", MobileNet, multiplier)(*args, **kwargs)


def get_mobilenet_v2(multiplier: float, *args: Any, **kwargs: Any) -> Any:
    return loader(f"mobilenetv2_{float(multiplier)}", MobileNetV2, multiplier)(*args, **kwargs)


mobilenet0_25 = model("mobilenet0.25", MobileNet, 0.25)
mobilenet0_5 = model("mobilenet0.5", MobileNet, 0.5)
mobilenet0_75 = model("mobilenet0.75", MobileNet, 0.75)
mobilenet1_0 = model("mobilenet1.0", MobileNet, 1.0)
mobilenet_v2_0_25 = model("mobilenetv2_0.25", MobileNetV2, 0.25)
mobilenet_v2_0_5 = model("mobilenetv2_0.5", MobileNetV2, 0.5)
mobilenet_v2_0_75 = model("mobilenetv2_0.75", MobileNetV2, 0.75)
mobilenet_v2_1_0 = model("mobilenetv2_1.0", MobileNetV2, 1.0)
