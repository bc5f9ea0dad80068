"""VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenure import initializer
from tenure.base import _Path
from tenure.gluon import nn
from tenure.gluon.model_zoo.vision._parts import Classifier, chain, get_model, model, relu
from tenure.gluon.parameter._parameter import Contexts

__all__ = [
    "VGG",
    "get_vgg",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19",
    "vgg19_bn",
]


class VGG(Classifier):
    """Each stage has so many `layers` of so many `filters`."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        init = initializer.Xavier("gaussian", "out", 2)
        with self.name_scope():
            self.features = chain()
            for count, channels in zip(layers, filters, strict=True):
                for _ in range(count):
                    self.features.add(nn.Conv2D(channels, 3, padding=1, weight_initializer=init))
                    self.features.add(*([nn.BatchNorm()] if batch_norm else []), relu())
                self.features.add(nn.MaxPool2D())
            for _ in range(2):
                self.features.add(
                    nn.Dense(4096, "relu", weight_initializer="normal"), nn.Dropout(0.5)
                )
            self.output = nn.Dense(classes, weight_initializer="normal")


def get_vgg(
    num_layers: int,
    pretrained: bool = False,
    ctx: Contexts = None,
    root: _Path | None = None,
    batch_norm: bool = False,
    **kwargs: Any,
) -> Any:
    return get_model(f"vgg{num_layers}{'_bn' * batch_norm}", pretrained, ctx, root, **kwargs)


_FILTERS = 64, 128, 256, 512, 512
vgg11 = model("vgg11", VGG, (1, 1, 2, 2, 2), _FILTERS)
vgg11_bn = model("vgg11_bn", VGG, (1, 1, 2, 2, 2), _FILTERS, batch_norm=True)
vgg13 = model("vgg13", VGG, (2, 2, 2, 2, 2), _FILTERS)
vgg13_bn = model("vgg13_bn", VGG, (2, 2, 2, 2, 2), _FILTERS, batch_norm=True)
vgg16 = model("vgg16", VGG, (2, 2, 3, 3, 3), _FILTERS)
vgg16_bn = model("vgg16_bn", VGG, (2, 2, 3, 3, 3), _FILTERS, batch_norm=True)
vgg19 = model("vgg19", VGG, (2, 2, 4, 4, 4), _FILTERS)
vgg19_bn = model("vgg19_bn", VGG, (2, 2, 4, 4, 4), _FILTERS, batch_norm=True)
