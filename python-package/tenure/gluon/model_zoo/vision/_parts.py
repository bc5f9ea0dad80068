"""What the networks share. Their paths and names are those in MXNet's files."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tenure.base import ArgumentError, MissingFileError, _Path
from tenure.gluon import nn
from tenure.gluon.block import Block, HybridBlock
from tenure.gluon.contrib.nn import HybridConcurrent
from tenure.gluon.parameter._parameter import Contexts

MODELS: dict[str, Callable[..., Any]] = {}


class Classifier(HybridBlock):
    features: Any
    output: Any

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.output(self.features(x))


def chain(*blocks: Block, prefix: str = "") -> nn.HybridSequential:
    container = nn.HybridSequential(prefix)
    container.add(*blocks)
    return container


def branches(*blocks: Block) -> HybridConcurrent:
    container = HybridConcurrent(1, "")
    container.add(*blocks)
    return container


def relu() -> Block:
    return nn.Activation("relu")


def _weights(name: str, root: _Path | None) -> Path:
    usual = Path(os.environ.get("MXNET_HOME", "~/.mxnet"), "models")
    folder = (usual if root is None else Path(os.fsdecode(root))).expanduser()
    found = [*folder.glob(f"{name}.params")] or sorted(folder.glob(f"{name}-????????.params"))
    if len(found) > 1:
        raise ArgumentError(
            f"{str(folder)!r} has several files for {name}: {[each.name for each in found]}; "
            f"name the one to use {name}.params"
        )
    if not found:
        raise MissingFileError(
            f"there is no {name}.params or {name}-HASH.params in {str(folder)!r}, and nothing is "
            "downloaded; put the file there, or pass its folder as root"
        )
    return found[0]


def loader(
    name: str, build: Callable[..., HybridBlock], *arguments: Any, **fixed: Any
) -> Callable[..., Any]:
    """The function that makes a network whose file is called `name`."""

    def make(
        pretrained: bool = False, ctx: Contexts = None, root: _Path | None = None, **kwargs: Any
    ) -> Any:
        network = build(*arguments, **(fixed | kwargs))
        if pretrained:
            network.load_parameters(_weights(name, root), ctx)
        return network

    make.__doc__ = f"{name}. With `pretrained`, its weights are loaded from the folder `root`."
    return make


def model(name: str, *arguments: Any, **fixed: Any) -> Callable[..., Any]:
    """A `loader` that `get_model` knows."""
    return MODELS.setdefault(name, loader(name, *arguments, **fixed))


def get_model(name: str, *args: Any, **kwargs: Any) -> Any:
    """A network by its name, such as "resnet18_v1"."""
    if name.lower() not in MODELS:
        raise ArgumentError(f"unknown model {name!r}; the choices are {', '.join(sorted(MODELS))}")
    return MODELS[name.lower()](*args, **kwargs)
