"""AlexNet (Krizhevsky, 2014)."""

from __future__ import annotations

from typing import Any

from tenure.gluon import nn
from tenure.gluon.model_zoo.vision._parts import Classifier, chain, model

__all__ = ["AlexNet", "alexnet"]


class AlexNet(Classifier):
    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain()
            for channels, size, stride, pools in [
                (64, 11, 4, 1),
                (192, 5, 1, 1),
                (384, 3, 1, 0),
                (256, 3, 1, 0),
                (256, 3, 1, 1),
            ]:
                self.features.add(
                    nn.Conv2D(channels, size, stride, min(size // 2, 2), activation="relu")
                )
                self.features.add(*(nn.MaxPool2D(3, 2) for _ in range(pools)))
            self.features.add(nn.Flatten())
            for _ in range(2):
                self.features.add(nn.Dense(4096, "relu"), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


alexnet = model("alexnet", AlexNet)
