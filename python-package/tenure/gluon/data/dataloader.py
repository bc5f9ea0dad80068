"""Batches of a data set."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure import autograd
from tenure import ndarray as nd
from tenure._host_values import require_plain_numbers
from tenure.base import ArgumentError
from tenure.gluon.data.dataset import Dataset
from tenure.gluon.data.sampler import BatchSampler, Sampler, _PartSampler
from tenure.ndarray import NDArray
from tenure.util import _in_style, is_np_array, np_array

if TYPE_CHECKING:
    from concurrent.futures import Future

__all__ = ["DataLoader", "default_batchify_fn"]


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stacks samples into an array, or samples of several fields into a list of arrays."""
    if isinstance(data[0], NDArray):
        return _in_style(nd.stack(*data))
    if isinstance(data[0], tuple):
        return [default_batchify_fn(field) for field in zip(*data, strict=True)]
    require_plain_numbers(data)
    host = np.asarray(data)
    return _in_style(nd.array(host, dtype=host.dtype))


class DataLoader:
    """Iterates over a data set in batches.

    Args:
        dataset: Anything with indices and a length.
        batch_size, shuffle, sampler, last_batch: Make the BatchSampler, unless one is given.
        batch_sampler: Yields the indices of each batch.
        batchify_fn: Makes a batch from a list of samples.
        num_workers: The number of threads that load ahead; they last for one pass.
        pin_memory, pin_device_id: Have no effect on the CPU.
        prefetch: The most batches that are loaded ahead; by default two for each worker.
        thread_pool: Workers are always threads.
        timeout: The seconds to wait for a worker's batch.
        num_parts, part_index: Load only the samples `part_index`, `part_index + num_parts` and so
            on, as for one rank of a job. Without them, every rank sees all of its data.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Sampler | None = None,
        last_batch: str | None = None,
        batch_sampler: Sampler | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float = 120,
        num_parts: int = 1,
        part_index: int = 0,
    ) -> None:
        if (num_parts, part_index) != (1, 0) and (sampler is not None or batch_sampler is not None):
            raise ArgumentError("num_parts cannot be combined with a sampler")
        if batch_sampler is None:
            if batch_size is None:
                raise ArgumentError("give either batch_size or batch_sampler")
            if sampler is None:
                sampler = _PartSampler(len(dataset), num_parts, part_index, shuffle)
            elif shuffle:
                raise ArgumentError("shuffle cannot be combined with a sampler")
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif batch_size is not None or shuffle or sampler is not None or last_batch is not None:
            raise ArgumentError(
                "batch_sampler replaces batch_size, shuffle, sampler and last_batch"
            )
        self._dataset, self._batch_sampler, self._batchify_fn = dataset, batch_sampler, batchify_fn
        self._num_workers, self._timeout = num_workers, timeout
        self._prefetch = 2 * num_workers if prefetch is None else prefetch

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        if self._num_workers > 0:
            return self._load_ahead()
        # Not map(), which would take a StopIteration from a sample for the end of the data.
        return (self._load(indices) for indices in self._batch_sampler)

    def _load(self, indices: Sequence[int], before_each: Callable[[], None] | None = None) -> Any:
        with autograd.pause():
            if (
                self._batchify_fn is None
                and isinstance(self._dataset, Dataset)
                and (fields := self._dataset._gather(indices))
            ):
                return _in_style(fields if len(fields) > 1 else fields[0])
            samples = []
            for index in indices:
                if before_each is not None:
                    before_each()
                samples.append(self._dataset[index])
            return (self._batchify_fn or default_batchify_fn)(samples)

    def _load_ahead(self) -> Iterator[Any]:
        from tenure.gluon.data._workers import Workers  # Slow to import, and seldom needed.

        pending: deque[Future[Any]] = deque()
        workers = Workers(self._num_workers)
        try:
            for indices in self._batch_sampler:
                load = np_array(is_np_array())(self._load)
                # A copy, since a sampler may fill one list again and again.
                pending.append(
                    workers.submit(partial(load, list(indices), workers.require_running))
                )
                if len(pending) > self._prefetch:
                    yield self._wait_for(pending.popleft())
            while pending:
                yield self._wait_for(pending.popleft())
        finally:
            workers.stop()
            pending.clear()

    def _wait_for(self, batch: Future[Any]) -> Any:
        try:
            return batch.result(self._timeout)
        except Exception as error:
            if not (batch.done() or error.args):  # A future's own error has no message.
                error.args = (f"no batch came from a worker in {self._timeout} s; see timeout",)
            raise
        finally:
            del batch  # It holds a sample's error, whose traceback holds this frame.
