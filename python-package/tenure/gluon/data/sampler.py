"""The order in which samples are visited."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenure import kvstore
from tenure.base import ArgumentError
from tenure.gluon.data.dataset import _untransformed

__all__ = ["BatchSampler", "FilterSampler", "RandomSampler", "Sampler", "SequentialSampler"]


class Sampler:
    """An iterable of indices that knows its length."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError


class SequentialSampler(Sampler):
    """`length` indices in order, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._indices = range(start, start + length)

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class RandomSampler(Sampler):
    """The indices below `length`, shuffled anew each time; as in MXNet, by NumPy's generator."""

    def __init__(self, length: int) -> None:
        self._length = length

    def __iter__(self) -> Iterator[int]:
        return map(int, np.random.permutation(self._length))

    def __len__(self) -> int:
        return self._length


class _RankSampler(RandomSampler):
    """Shuffles a data set; or, in an MPI job whose ranks all hold it, this rank's part of it."""

    def __init__(self, dataset: Any) -> None:
        super().__init__(len(dataset))
        self._undecided, self._first, self._step = dataset, 0, 1
        self._was_measured = False

    def _decide(self) -> None:
        if self._undecided is None or (store := kvstore._of_the_job()) is None:
            return
        source, self._undecided = _untransformed(self._undecided), None
        if store._all_hold(self._length, lambda rows: [source[row] for row in rows]):
            self._first, self._step = store.rank, store.num_workers
            if self._was_measured:
                message = "this loader now yields one rank's part, so it has become shorter"
                warnings.warn(f"{message}; make the Trainer before using it", stacklevel=2)

    def __iter__(self) -> Iterator[int]:
        # A short part goes on from the start, so that all ranks take as many steps.
        order = np.random.permutation(len(self))
        return map(int, (self._first + self._step * order) % max(self._length, 1))

    def __len__(self) -> int:
        self._decide()
        self._was_measured = True
        return -(-self._length // self._step)


class FilterSampler(Sampler):
    """The indices of the samples for which `fn` is true."""

    def __init__(self, fn: Callable[[Any], object], dataset: Any) -> None:
        self._indices = [index for index in range(len(dataset)) if fn(dataset[index])]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class BatchSampler(Sampler):
    """Groups another sampler's indices into lists.

    `last_batch` says what becomes of a short last one: "keep", "discard", or "rollover" to the
    start of the next pass.
    """

    def __init__(self, sampler: Sampler, batch_size: int, last_batch: str = "keep") -> None:
        if last_batch not in ("keep", "discard", "rollover"):
            raise ArgumentError(
                f"last_batch must be 'keep', 'discard' or 'rollover', not {last_batch!r}"
            )
        if batch_size < 1:
            raise ArgumentError(f"batch_size must be positive, not {batch_size}")
        self._sampler, self._batch_size, self._last_batch = sampler, batch_size, last_batch
        self._left_over: list[int] = []

    def __iter__(self) -> Iterator[list[int]]:
        batch, self._left_over = self._left_over, []
        for index in self._sampler:
            batch.append(index)
            if len(batch) == self._batch_size:
                yield batch
                batch = []
        if self._last_batch == "rollover":
            self._left_over = batch
        elif batch and self._last_batch == "keep":
            yield batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self._left_over) + len(self._sampler), self._batch_size)
        return whole + (rest > 0 and self._last_batch == "keep")
