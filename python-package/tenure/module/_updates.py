"""Applying an optimizer to a module's parameters, alone or with the other ranks of a job."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence, Set
from typing import Any

from tenure import _native
from tenure import kvstore as stores
from tenure import ndarray as nd
from tenure import optimizer as optimizers
from tenure._scope import _apart
from tenure.base import ArgumentError, StateError, _Path
from tenure.context import cpu
from tenure.executor import Executor
from tenure.module._repeats import DEFAULT_OPTIONS
from tenure.ndarray import NDArray
from tenure.optimizer import _state
from tenure.symbol import Symbol


def _zero(gradients: Sequence[Any]) -> None:
    with _apart():
        for gradient in gradients:
            gradient[:] = 0


def _keep_new(weights: Sequence[NDArray], gradients: Sequence[NDArray]) -> None:
    """A gradient that this batch's backward pass did not reach is zero."""
    is_new = _native.find_new_gradients(weights, gradients)
    if all(is_new):
        return
    if not any(is_new):
        raise StateError("no parameter has a new gradient; call backward before each update")
    _zero([gradient for gradient, new in zip(gradients, is_new, strict=True) if not new])


def is_sum_over_samples(symbol: Symbol, outputs: Sequence[NDArray], batch_size: int) -> bool:
    """Whether the loss grows with the batch. One that may be a mean already does not."""
    graph = json.loads(symbol.tojson())
    nodes = graph["nodes"]
    if any(node.get("attrs", {}).get("normalization") in ("batch", "valid") for node in nodes):
        return False
    for (index, *_), output in zip(graph["heads"], outputs, strict=True):
        node = nodes[index]
        source = nodes[node["inputs"][0][0]] if node["op"] == "MakeLoss" else node
        is_one_value = output.size == 1 < batch_size and node["op"] != "BlockGrad"
        if is_one_value and source["op"] not in ("sum", "softmax_cross_entropy"):
            return False
    return True


class PassSizes:
    """The batch sizes of the backward passes that are in a set of gradients."""

    def __init__(self) -> None:
        self._samples = self._passes = 0
        self._has_empty_pass = False

    def note(self, samples: int, adds: bool) -> None:
        """A pass over no samples leaves the gradients as they were."""
        if samples == 0:
            self._has_empty_pass = True
        elif adds:
            self._samples, self._passes = self._samples + samples, self._passes + 1
        else:
            self._samples, self._passes = samples, 1

    def mean(self, default: int) -> float:
        if self._passes:
            return self._samples / self._passes
        return 0 if self._has_empty_pass else default

    def clear(self) -> None:
        self._samples, self._passes, self._has_empty_pass = 0, 0, False


class Updates:
    """An optimizer with its state. Modules that share their parameters share one.

    A parameter's key is its position in `names`. There is a `store` only if there are other ranks.
    `is_sum` says that the loss is a sum over the samples.
    """

    def __init__(
        self,
        symbol: Symbol,
        names: Sequence[str],
        batch_size: int,
        store: stores.KVStore | None,
        optimizer: optimizers.Optimizer | str,
        options: Any,
        is_sum: bool,
    ) -> None:
        self._names, self.store = dict(enumerate(names)), store
        # The ranks' batch sizes may differ, but their updates must not.
        rescale = 1 / (
            store._all_reduce([], store.num_workers * batch_size) if store else batch_size
        )
        if store:  # The ranks must agree.
            is_sum = store._all_reduce([], 1 if is_sum else 2) == 1
        is_named = isinstance(optimizer, str)
        given = dict(options or ()) if is_named else {}
        # While the optimizer has this factor, each update replaces it with that of its own batch.
        follows_batch = is_sum and is_named and "rescale_grad" not in given
        self._default_rescale = rescale if follows_batch else None
        self._declines_scheduler = "lr_scheduler" in given
        if isinstance(optimizer, str):
            options = {"rescale_grad": rescale, **given}
            optimizer = optimizers.create(
                optimizer, sym=symbol, param_idx2name=self._names, **options
            )
        elif options and options is not DEFAULT_OPTIONS:
            raise ArgumentError("the optimizer exists already, so it takes no optimizer_params")
        elif optimizer.rescale_grad != rescale:
            message = f"rescale_grad is {optimizer.rescale_grad}, not 1 / batch size, {rescale}"
            warnings.warn(message, stacklevel=3)
        optimizer._learn_multipliers(symbol)
        self.optimizer, self._updater = optimizer, optimizers.Updater(optimizer)
        self._updater._describe(names=self._names, other_names=symbol.list_inputs())

    def apply(self, executor: Executor, summed: Set[str], batch_size: float) -> bool:
        """Returns whether any rank had a batch, and so whether there was an update.

        A rank with no batch gives a `batch_size` of 0.
        Backward passes add to the gradients in `summed`, so those then start again from zero.
        """
        weights, gradients = executor.arg_dict, executor.grad_dict
        due = {key: name for key, name in self._names.items() if gradients.get(name) is not None}
        grads: list[Any] = [gradients[name] for name in due.values()]
        arrays = [weights[name] for name in due.values()]
        if batch_size:
            _keep_new(arrays, grads)
        if self.store:
            labels = [f"{name} {stores._agreed(self.optimizer)}" for name in due.values()]
            with _apart():
                total = nd.array([batch_size], cpu())
                pairs = [*zip(labels, grads, strict=True), ("the batch size", total)]
                self.store._all_reduce(pairs, batch_size)
                batch_size = float(total.asscalar())
        if not batch_size:
            return False
        optimizer, rescale = self.optimizer, self.optimizer.rescale_grad
        if rescale == self._default_rescale:
            optimizer.rescale_grad = 1 / batch_size
        try:
            self._updater._apply(list(due), grads, arrays)
        finally:
            optimizer.rescale_grad = rescale
        if summed:
            _zero([gradients[name] for name in due.values() if name in summed])
        return True

    def join(self, executor: Executor, summed: Set[str]) -> None:
        """Takes part in the other ranks' updates until they too have run out of batches."""
        while self.store and self.apply(executor, summed, batch_size=0):
            pass

    def _shapes(self, executor: Executor) -> _state.Shapes:
        """A module that has borrowed the optimizer may lack some of the parameters."""
        weights = executor.arg_dict
        return {k: weights[n].shape if n in weights else None for k, n in self._names.items()}

    def save(self, path: _Path, executor: Executor) -> None:
        _state.save(path, self._updater, self._shapes(executor))

    def states_as_arrays(self, executor: Executor) -> dict[str, NDArray]:
        return _state.as_arrays(self._updater, self._shapes(executor))

    def load(self, path: _Path, executor: Executor) -> None:
        shapes, is_strict = self._shapes(executor), not self._declines_scheduler
        _state.load(path, self._updater, shapes, with_options=False, needs_scheduler=is_strict)
