"""Applying an optimizer."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from tenure import _native, autograd
from tenure._scope import _unscoped
from tenure.optimizer import _state
from tenure.optimizer.optimizer import Optimizer, _Index


class Updater:
    """Owns the state of each parameter, and applies an optimizer."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[_Index, Any] = {}
        self._loaded: set[_Index] = set()  # Their states have yet to join their weights' devices.

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        """Updates one parameter, or a list of them."""
        if not isinstance(index, (list, tuple)):
            index, grad, weight = [index], [grad], [weight]
        if _native.scope.get() is not None or _native.modes.get():
            # Outside the caller's scope, temporaries go as Python drops them and state stays.
            with _unscoped(), autograd.pause():
                self(index, grad, weight)
                return
        states = self.states
        for key, array in zip(index, weight, strict=True):
            if key not in states:
                states[key] = self.optimizer.create_state_multi_precision(key, array)
            elif key in self._loaded:
                states[key] = _state.moved(states[key], array.context)
                self._loaded.remove(key)
        if index:
            self.optimizer._update_all(index, weight, grad, [states[key] for key in index])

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
