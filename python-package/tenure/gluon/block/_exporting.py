"""Chooses the graph that `export` saves."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from tenure import autograd
from tenure.base import NotSupportedError, StateError, TenureError
from tenure.gluon.block._tracing import TracedCall

_GUARDS = "__guards__"


def has_no_graph(function: str) -> Exception:
    return NotSupportedError(f"{function} is a Function, so it cannot be saved or be in a symbol")


def call_to_export(latest: TracedCall, function: Callable[..., Any]) -> TracedCall:
    """A call like `latest` whose graph predicts as the block does now.

    If the block's graph for training predicts the same, it is that one, so that a model which is
    imported also keeps to the block's `pause()` and `predict_mode()` while it is trained.
    """
    call = latest
    if not latest.is_current() or latest.depends_on_modes:
        try:
            call = latest.again(function, 0)
        except TenureError as error:
            raise StateError(
                "the block cannot predict for inputs like those of its latest call; "
                "run the block once, outside record(), before export"
            ) from error
    if call.obstacle is not None:
        raise has_no_graph(call.obstacle)
    if not call.depends_on_modes:
        return call
    try:
        training = call.again(function, autograd.RECORDING | autograd.TRAINING)
    except Exception:  # The block need not be able to train on such inputs.
        return call
    return training if training.obstacle is None and _predict_alike(call, training) else call


def _predict_alike(first: TracedCall, second: TracedCall) -> bool:
    numbers: dict[str, int] = {}
    return _numbered_outputs(first, numbers) == _numbered_outputs(second, numbers) and all(
        array.asnumpy().tobytes() == second.constants[name].asnumpy().tobytes()
        for name, array in first.constants.items()
    )


def _numbered_outputs(call: TracedCall, numbers: dict[str, int]) -> list[tuple[int, int]]:
    """Nodes get the same number if they predict the same, under the same guards."""
    graph = json.loads(call.symbol.tojson())
    outputs_of: list[Callable[[int], tuple[int, int]]] = []

    def resolve(entries: list[list[int]]) -> list[tuple[int, int]]:
        return [outputs_of[node](output) for node, output, _ in entries]

    for node in graph["nodes"]:
        attributes, inputs = node.get("attrs", {}), resolve(node["inputs"])
        if attributes.get("__mode__") == "predict":
            del attributes["__mode__"]
        if node["op"] == "BlockGrad" and _GUARDS not in attributes:
            outputs_of.append(inputs.__getitem__)
            continue
        name = node["name"] if node["op"] == "null" else ""
        number = numbers.setdefault(repr((node["op"], name, attributes, inputs)), len(numbers))
        outputs_of.append(lambda output, number=number: (number, output))  # type: ignore[misc]
    return resolve(graph["heads"])
