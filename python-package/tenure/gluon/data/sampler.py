"""The order in which samples are visited."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenure.base import ArgumentError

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


class _PartSampler(Sampler):
    """Every `parts`-th index below `length`, from `part` on; with `shuffle`, in a new order."""

    def __init__(self, length: int, parts: int, part: int, shuffle: bool) -> None:
        if not 0 <= part < parts:
            raise ArgumentError(f"there is no part {part} of {parts}")
        self._indices = range(part, length, parts)
        self._order = (RandomSampler if shuffle else SequentialSampler)(len(self._indices))

    def __iter__(self) -> Iterator[int]:
        return map(self._indices.__getitem__, self._order)

    def __len__(self) -> int:
        return len(self._indices)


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
