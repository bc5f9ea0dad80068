"""Densely connected networks (Huang et al., 2016)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenure.gluon import nn
from tenure.gluon.block import Block
from tenure.gluon.contrib.nn import Identity
from tenure.gluon.model_zoo.vision._parts import Classifier, branches, chain, model, relu

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201"]


def _unit(channels: int, size: int) -> list[Block]:
    return [nn.BatchNorm(), relu(), nn.Conv2D(channels, size, padding=size // 2, use_bias=False)]


class DenseNet(Classifier):
    """Stage i has `block_config[i]` layers, which each add `growth_rate` channels."""

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        channels = num_init_features
        with self.name_scope():
            first = nn.Conv2D(channels, 7, 2, 3, use_bias=False)
            self.features = chain(first, nn.BatchNorm(), relu(), nn.MaxPool2D(3, 2, 1))
            for number, count in enumerate(block_config, 1):
                self.features.add(stage := chain(prefix=f"stage{number}_"))
                with stage.name_scope():
                    for _ in range(count):
                        grow = chain(*_unit(bn_size * growth_rate, 1), *_unit(growth_rate, 3))
                        grow.add(*([nn.Dropout(dropout)] if dropout else []))
                        stage.add(branches(Identity(), grow))
                channels = (channels + count * growth_rate) // 2
                if number < len(block_config):
                    self.features.add(chain(*_unit(channels, 1), nn.AvgPool2D()))
            self.features.add(nn.BatchNorm(), relu(), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


densenet121 = model("densenet121", DenseNet, 64, 32, (6, 12, 24, 16))
densenet161 = model("densenet161", DenseNet, 96, 48, (6, 12, 36, 24))
densenet169 = model("densenet169", DenseNet, 64, 32, (6, 12, 32, 32))
densenet201 = model("densenet201", DenseNet, 64, 32, (6, 12, 48, 32))
