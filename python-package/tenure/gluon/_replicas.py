"""Keeps the copies of a Trainer's parameters alike, over devices and ranks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from tenure import _native
from tenure import ndarray as nd
from tenure._scope import _apart
from tenure.context import cpu
from tenure.gluon.parameter._parameter import Parameter
from tenure.kvstore import KVStore, _agreed
from tenure.optimizer import Optimizer


class Replicas:
    """Parameters are named by position, since their own names hold counters."""

    def __init__(self, params: Sequence[Parameter], store: KVStore) -> None:
        self._params, self._store = {f"parameter {i}": p for i, p in enumerate(params)}, store
        self._arrays_shared: list[int] = []
        if store.num_workers > 1:
            self._share_weights()
            for param in params:
                param._store = store if param._data is None else None

    def _share_weights(self) -> None:
        ready = {key: param for key, param in self._params.items() if param._data is not None}
        self._store._broadcast([(key, p.list_data()[0]) for key, p in ready.items()])
        self.spread(list(ready.values()))

    def sum_gradients(
        self, batch_size: float, optimizer: Optimizer
    ) -> tuple[float, set[Parameter]]:
        """Returns the ranks' mean batch size, and the parameters that any backward pass reached."""
        label = "counts"
        if self._store.num_workers > 1:
            label += f" {_agreed(optimizer)}"
            # At the first step, for what only rank 0 has loaded; later, for what was made anew.
            arrays = [p._data.handle for p in self._params.values() if p._data is not None]
            if arrays != self._arrays_shared:
                self._share_weights()
                self._arrays_shared = arrays
        trained = {key: param for key, param in self._params.items() if param._grad is not None}
        pairs, reached = [], []
        with _apart():
            for key, param in trained.items():
                writes = list(map(_native.gradient_writes, param.list_data()))
                fresh = [a != b for a, b in zip_longest(writes, param._writes_summed, fillvalue=0)]
                param._writes_summed = writes
                for gradient, is_fresh in zip(param.list_grad(), fresh, strict=True):
                    if not is_fresh:
                        gradient[:] = 0
                    pairs.append((key, gradient))
                reached.append(any(fresh))
            counts = nd.array([*reached, 0], cpu())
            mean = self._store._all_reduce([*pairs, (label, counts)], batch_size)
        return mean, {
            p for p, count in zip(trained.values(), counts.asnumpy(), strict=False) if count
        }

    def mean_of(self, batch_size: float) -> float:
        return self._store._all_reduce([], batch_size)

    @staticmethod
    def spread(params: Sequence[Parameter]) -> None:
        """Copies each one's weights from its first device to the others."""
        with _apart():
            for param in params:
                first, *others = param.list_data()
                for array in others:
                    first.copyto(array)
