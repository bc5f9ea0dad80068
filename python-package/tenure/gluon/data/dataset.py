"""Collections of samples."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tenure import ndarray as nd
from tenure import recordio
from tenure._scope import _unscoped
from tenure.base import MismatchError
from tenure.ndarray import NDArray

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


class Dataset:
    """Samples by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:
        """Without it, Python would take an IndexError from any sample for the end of the data."""
        return (self[index] for index in range(len(self)))

    def _gather(self, indices: Sequence[int]) -> list[NDArray] | None:
        """The fields of a whole batch at once, or None if samples must be fetched one by one."""
        return None

    def filter(self, fn: Callable[[Any], object]) -> Dataset:
        """The samples for which `fn` is true."""
        return _Subset(self, [index for index in range(len(self)) if fn(self[index])])

    def take(self, count: int | None) -> Dataset:
        """The first `count` samples, or all of them."""
        if count is not None and count < 0:
            raise MismatchError(f"cannot take {count} samples; None takes them all")
        return _Subset(self, range(len(self))[:count])

    def shard(self, num_shards: int, index: int) -> Dataset:
        """One of so many runs of samples. The first ones may have one sample more."""
        if not 0 <= index < num_shards:
            raise MismatchError(f"there is no shard {index} of {num_shards}")
        size, longer = divmod(len(self), num_shards)
        start, stop = (part * size + min(part, longer) for part in (index, index + 1))
        return _Subset(self, range(start, stop))

    def sample(self, sampler: Iterable[int]) -> Dataset:
        """The samples that one pass of the sampler chooses."""
        return _Subset(self, list(sampler))

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """The samples after `fn`, which takes their fields. Unless `lazy`, it runs on all now."""
        transformed = _Transformed(self, fn)
        if lazy:
            return transformed
        with _unscoped():
            return SimpleDataset([transformed[index] for index in range(len(self))])

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """Like `transform`, for the first field alone: usually the data, and not the label."""
        return self.transform(_OnFirst(fn), lazy)


class SimpleDataset(Dataset):
    """Wraps a list, or anything else with indices and a length."""

    def __init__(self, data: Any) -> None:
        with _unscoped():
            self._data = data.detach() if isinstance(data, NDArray) else data

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]

    def __len__(self) -> int:
        return len(self._data)


def _owned(column: Any) -> Any:
    """A data set outlives the scope that it was made in. As in MXNet, vectors give numbers."""
    if not isinstance(column, NDArray):
        return column
    with _unscoped():
        return column.asnumpy() if column.ndim == 1 else column.detach()


def _gather_columns(columns: Sequence[Any], indices: Sequence[int]) -> list[NDArray] | None:
    if not all(isinstance(column, NDArray | np.ndarray) for column in columns):
        return None
    rows = np.asarray(indices)
    return [
        nd.take(column, nd.array(rows, column.context, "int64"), mode="raise")
        if isinstance(column, NDArray)
        else nd.array(column[rows], dtype=column.dtype)
        for column in columns
    ]


class ArrayDataset(Dataset):
    """Sample i is row i of each of the arrays, lists or data sets given."""

    def __init__(self, *args: Any) -> None:
        if len({len(column) for column in args}) != 1:
            raise MismatchError(f"expected arrays of one length, not {[len(c) for c in args]}")
        self._data = [_owned(column) for column in args]

    def __getitem__(self, idx: Any) -> Any:
        fields = tuple(column[idx] for column in self._data)
        return fields[0] if len(fields) == 1 else fields

    def __len__(self) -> int:
        return len(self._data[0])

    def _gather(self, indices: Sequence[int]) -> list[NDArray] | None:
        overridden = type(self).__getitem__ is not ArrayDataset.__getitem__
        return None if overridden else _gather_columns(self._data, indices)


class RecordFileDataset(Dataset):
    """The records of a RecordIO file, whose index is beside it with the ending .idx."""

    def __init__(self, filename: str | os.PathLike[str]) -> None:
        self.filename, self.idx_file = filename, os.path.splitext(filename)[0] + ".idx"
        self._record = recordio.MXIndexedRecordIO(self.idx_file, filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._record._record_at(self._record._offsets[idx])

    def __len__(self) -> int:
        return len(self._record._offsets)


class _Subset(Dataset):
    def __init__(self, source: Dataset, indices: Sequence[int]) -> None:
        self._source, self._indices = source, indices

    def __getitem__(self, idx: Any) -> Any:
        return self._source[self._indices[idx]]

    def __len__(self) -> int:
        return len(self._indices)


class _OnFirst:
    def __init__(self, fn: Callable[[Any], Any]) -> None:
        self.fn = fn

    def __call__(self, first: Any, *rest: Any) -> Any:
        return (self.fn(first), *rest) if rest else self.fn(first)


def _works_on_batches(transform: Any) -> bool:
    """Whether it gives for a batch just what it gives for each image.

    Its own class must say so with `_takes_batches`, since a subclass might not do the same.
    """
    return "_takes_batches" in vars(type(transform)) and bool(transform._takes_batches)


class _Transformed(Dataset):
    def __init__(self, source: Dataset, fn: Callable[..., Any]) -> None:
        self._source, self._fn = source, fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._source[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)

    def __len__(self) -> int:
        return len(self._source)

    def _gather(self, indices: Sequence[int]) -> list[NDArray] | None:
        if not (isinstance(self._fn, _OnFirst) and _works_on_batches(self._fn.fn)):
            return None
        fields = self._source._gather(indices)
        return [self._fn.fn(fields[0]), *fields[1:]] if fields and fields[0].ndim == 4 else None
