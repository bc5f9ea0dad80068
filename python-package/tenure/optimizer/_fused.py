"""What the built-in optimizers share: all their parameters are updated in one call."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure import _native
from tenure import ndarray as nd
from tenure._native import Operator
from tenure.base import ArgumentError, StateError
from tenure.ndarray import NDArray
from tenure.optimizer.optimizer import Optimizer, _in_checked_step, _Index

_SEQUENCES = (tuple, list)


def _zero_state(weight: NDArray) -> NDArray:
    """At least float32, because small moments vanish in half precision."""
    dtype = np.float64 if weight.dtype == np.float64 else np.float32
    return nd.zeros(weight.shape, weight.context, dtype)


@functools.cache
def _operator(rule: str, keys: tuple[str, ...]) -> Operator:
    return Operator(f"_multi_{rule}_update", keys)


class _Fused(Optimizer):
    """An optimizer whose rule is one of the runtime's `_multi_*_update` operators."""

    _rule: str
    _state_count = 0
    _options: tuple[str, ...] = ()  # Attributes that the operator takes under the same names.

    def create_state(self, index: _Index, weight: NDArray) -> Any:
        states = tuple(_zero_state(weight) for _ in range(self._state_count))
        return states[0] if len(states) == 1 else states or None

    def _attributes(self, indices: Sequence[_Index]) -> dict[str, Any]:
        """Those of one call of the operator, after its updates have been counted."""
        attributes = {
            "lrs": self._get_lrs(indices),
            "wds": self._get_wds(indices),
            "steps": [*map(self._index_update_count.__getitem__, indices)],
            "rescale_grad": self.rescale_grad,
            "clip_gradient": self.clip_gradient or -1,
        }
        for name in self._options:
            attributes[name] = getattr(self, name)
        return attributes

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Updates one parameter, or a list of them. It checks the gradients as an Updater does."""
        if not isinstance(index, list | tuple):
            index, weight, grad, state = [index], [weight], [grad], [state]
        if not len(index) == len(weight) == len(grad) == len(state):
            raise ArgumentError("each index needs one weight, one gradient and one state")
        if _in_checked_step.get():
            self._update_fused(index, weight, grad, state)
            return
        _native.require_unused_gradients(weight, grad)
        self._update_fused(index, weight, grad, state)
        _native.mark_gradients_used(weight, grad)

    def _update_all(
        self,
        indices: Sequence[_Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
    ) -> None:
        cls = type(self)
        if (
            self.multi_precision
            or cls.update is not _Fused.update
            or cls.update_multi_precision is not _Fused.update_multi_precision
        ):
            super()._update_all(indices, weights, grads, states)
        else:
            self._update_fused(indices, weights, grads, states)

    def _update_fused(
        self,
        indices: Sequence[_Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
    ) -> None:
        arrays: list[NDArray] = []
        for position, state in enumerate(states):
            arrays.append(weights[position])
            arrays.append(grads[position])
            if isinstance(state, _SEQUENCES):
                arrays += state
            elif state is not None:
                arrays.append(state)
        num_update = self.num_update
        self._update_count(indices)
        try:
            self._run(arrays, self._attributes(indices))
        except Exception:  # No update was submitted, so none counts.
            self.num_update = num_update
            for index in indices:
                self._index_update_count[index] -= 1
            raise

    def _run(self, arrays: list[NDArray], attributes: dict[str, Any]) -> None:
        _operator(self._rule, tuple(attributes))(tuple(arrays), tuple(attributes.values()))


class _WithMomentum(_Fused):
    """One that has a plainer rule, with no state, for a momentum of 0."""

    _plain_rule: str
    _state_count = 1
    momentum: float

    def create_state(self, index: _Index, weight: NDArray) -> Any:
        return super().create_state(index, weight) if self.momentum else None

    def _run(self, arrays: list[NDArray], attributes: dict[str, Any]) -> None:
        if len(arrays) > 2 * len(attributes["lrs"]):
            super()._run(arrays, attributes)
        elif self.momentum:
            raise StateError("momentum was 0 at the first update, so there is no state for it")
        else:
            common = {key: value for key, value in attributes.items() if key != "momentum"}
            _operator(self._plain_rule, tuple(common))(tuple(arrays), tuple(common.values()))
