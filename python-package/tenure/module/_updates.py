"""Applying an optimizer to a module's parameters, alone or with the other ranks of a job."""

from __future__ import annotations

import warnings
from collections.abc import Sequence, Set
from typing import Any

from tenure import _native
from tenure import kvstore as stores
from tenure import optimizer as optimizers
from tenure._scope import _apart
from tenure.base import ArgumentError, StateError, _Path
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


class Updates:
    """An optimizer with its state. Modules that share their parameters share one.

    A parameter's key is its position in `names`. There is a `store` only if there are other ranks.
    """

    def __init__(
        self,
        symbol: Symbol,
        names: Sequence[str],
        batch_size: int,
        store: stores.KVStore | None,
        optimizer: optimizers.Optimizer | str,
        options: Any,
    ) -> None:
        self._names, self.store = dict(enumerate(names)), store
        # The ranks' batch sizes may differ, but their updates must not.
        rescale = 1 / (
            store._all_reduce([], store.num_workers * batch_size) if store else batch_size
        )
        if isinstance(optimizer, str):
            options = {"rescale_grad": rescale, **dict(options)}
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
        self._updater._describe(names=self._names)

    def apply(self, executor: Executor, summed: Set[str], has_batch: bool = True) -> bool:
        """Returns whether any rank had a batch, and so whether there was an update.

        Backward passes add to the gradients in `summed`, so those then start again from zero.
        """
        weights, gradients = executor.arg_dict, executor.grad_dict
        due = {key: name for key, name in self._names.items() if gradients.get(name) is not None}
        grads: list[Any] = [gradients[name] for name in due.values()]
        arrays = [weights[name] for name in due.values()]
        if has_batch:
            _keep_new(arrays, grads)
        if self.store:
            labels = [f"{name} {stores._agreed(self.optimizer)}" for name in due.values()]
            if not self.store._all_reduce([*zip(labels, grads, strict=True)], has_batch):
                return False
        self._updater._apply(list(due), grads, arrays)
        if summed:
            _zero([gradients[name] for name in due.values() if name in summed])
        return True

    def join(self, executor: Executor, summed: Set[str]) -> None:
        """Takes part in the other ranks' updates until they too have run out of batches."""
        while self.store and self.apply(executor, summed, has_batch=False):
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
        _state.load(path, self._updater, self._shapes(executor), with_options=False)
