"""Batches of a data set."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure import autograd
from tenure import ndarray as nd
from tenure.base import ArgumentError
from tenure.gluon.data.dataset import Dataset
from tenure.gluon.data.sampler import BatchSampler, Sampler, SequentialSampler, _RankSampler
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
    ) -> None:
        if batch_sampler is None:
            if batch_size is None:
                raise ArgumentError("give either batch_size or batch_sampler")
            if sampler is None:
                sampler = _RankSampler(dataset) if shuffle else SequentialSampler(len(dataset))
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

    def _load(self, indices: Sequence[int]) -> Any:
        with autograd.pause():
            if (
                self._batchify_fn is None
                and isinstance(self._dataset, Dataset)
                and (fields := self._dataset._gather(indices))
            ):
                return _in_style(fields if len(fields) > 1 else fields[0])
            return (self._batchify_fn or default_batchify_fn)([self._dataset[i] for i in indices])

    def _load_ahead(self) -> Iterator[Any]:
        from concurrent.futures import ThreadPoolExecutor  # Slow to import, and seldom needed.

        pending: deque[Future[Any]] = deque()
        workers = ThreadPoolExecutor(self._num_workers, "tenure-loader")
        stuck = False
        try:
            for indices in self._batch_sampler:
                pending.append(workers.submit(np_array(is_np_array())(self._load), indices))
                if len(pending) > self._prefetch:
                    yield pending.popleft().result(self._timeout)
            while pending:
                yield pending.popleft().result(self._timeout)
        except Exception:
            stuck = True  # Perhaps by a timeout, so the worker may never finish.
            raise
        finally:
            workers.shutdown(wait=not stuck, cancel_futures=True)
            pending.clear()
