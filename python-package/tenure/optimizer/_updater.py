"""Applying an optimizer."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tenure import _native, autograd
from tenure._scope import _unscoped
from tenure.base import ArgumentError
from tenure.ndarray import NDArray
from tenure.optimizer import _state
from tenure.optimizer.optimizer import Optimizer, _Index, _Progress


class _Lent(dict[Any, Any]):
    """An optimizer's `param_dict` or `idx2name` that came from its updater, not from the user."""


class Updater:
    """Owns the state of each parameter, with its count of updates, and applies an optimizer."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[_Index, Any] = {}
        self._loaded: set[_Index] = set()  # Their states have yet to join their weights' devices.
        self._progress = _Progress()
        self._names, self._params = _Lent(), _Lent()

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        """Updates one parameter, or a list of them.

        It raises, and changes nothing, if a gradient depends on a kernel that failed, or if an
        attached gradient has been applied to its weight and has had no new values since.
        """
        if not isinstance(index, (list, tuple)):
            index, grad, weight = [index], [grad], [weight]
        if len(index) != len(weight):
            raise ArgumentError(f"there are {len(index)} indices for {len(weight)} weights")
        _native.require_unused_gradients(weight, grad)
        self._apply(index, grad, weight)

    def _describe(
        self,
        names: Mapping[int, str] | None = None,
        params: Mapping[int, Any] | None = None,
        other_names: Sequence[str] = (),
    ) -> None:
        """Tells what the indices stand for. Another updater of the optimizer may have others.

        `other_names` may have multipliers too, which do nothing.
        """
        self._names, self._params = _Lent(names or {}), _Lent(params or {})
        indices = [*self._names, *self._params]
        own_names = filter(None, map(self._name_of, indices))
        self.optimizer._known_names.update(indices, own_names, other_names)
        self._take_turn()

    def _name_of(self, index: _Index) -> str | None:
        name: str | None = getattr(self._params.get(index), "name", self._names.get(index))
        return name

    def _take_turn(self) -> None:
        """Puts this updater's counts and descriptions in force."""
        optimizer = self.optimizer
        if (last := optimizer._progress) is self._progress:
            return
        if last is None:  # The first updater goes on from the optimizer's own counts.
            self._progress.updates_before = 0
        else:
            last.counts = optimizer._index_update_count
            optimizer._index_update_count = self._progress.counts
        optimizer._progress = self._progress
        if self._params or isinstance(optimizer.param_dict, _Lent):
            optimizer.param_dict = self._params
        if not optimizer.idx2name or isinstance(optimizer.idx2name, _Lent):
            optimizer.idx2name = self._names

    def _apply(
        self, indices: Sequence[_Index], grads: Sequence[NDArray], weights: Sequence[NDArray]
    ) -> None:
        """For gradients that have been checked."""
        if _native.scope.get() is not None or _native.modes.get():
            # Outside the caller's scope, temporaries go as Python drops them and state stays.
            with _unscoped(), autograd.pause():
                self._apply(indices, grads, weights)
                return
        self._take_turn()
        if self.optimizer._unchecked_multipliers and (self._names or self._params):
            self.optimizer._check_multipliers()
        states, due = self.states, []
        for position, key in enumerate(indices):
            if key not in states:
                states[key] = self.optimizer.create_state_multi_precision(key, weights[position])
            elif key in self._loaded:
                states[key] = _state.moved(states[key], weights[position].context)
                self._loaded.remove(key)
            due.append(states[key])
        if indices:
            self.optimizer._update_all(indices, weights, grads, due)
            _native.mark_gradients_used(weights, grads)

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """The states and counts, and if asked the optimizer's settings. It is no pickle."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "states")
            _state.save(path, self, dict.fromkeys(self.states), with_options=dump_optimizer)
            return path.read_bytes()

    def set_states(self, states: bytes) -> None:
        """Continues from `get_states`."""
        _state.load_contents(states, self)


def get_updater(optimizer: Optimizer) -> Updater:
    return Updater(optimizer)
