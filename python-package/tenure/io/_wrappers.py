"""Iterators that are made of others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenure.base import MismatchError
from tenure.io.io import DataBatch, DataDesc, DataIter, _absent_labels_of


class _Wrapper(DataIter):
    """A subclass's `iter_next` sets `current_batch`."""

    current_batch: Any = None

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getpad(self) -> Any:
        return self.current_batch.pad

    def getindex(self) -> Any:
        return self.current_batch.index


class ResizeIter(_Wrapper):
    """Makes each pass `size` batches long. Without `reset_internal`, it goes on where it was."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal, self.cur = (
            data_iter,
            size,
            reset_internal,
            0,
        )
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        self._absent_labels = _absent_labels_of(data_iter)

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        if self.cur == self.size:
            return False
        self.current_batch = next(self.data_iter, None)
        if self.current_batch is None:
            self.data_iter.reset()
            self.current_batch = next(self.data_iter)
        self.cur += 1
        return True


class PrefetchingIter(_Wrapper):
    """Joins the batches of several iterators, and can rename their arrays.

    It starts no thread: the file iterators read ahead by themselves.
    """

    def __init__(
        self,
        iters: Any,
        rename_data: Sequence[Mapping[str, str]] | None = None,
        rename_label: Sequence[Mapping[str, str]] | None = None,
    ) -> None:
        self.iters = iters if isinstance(iters, list) else [iters]
        self.provide_data = self._described("provide_data", rename_data)
        self.provide_label = self._described("provide_label", rename_label)
        self._absent_labels = [
            rename_label[number][name] if rename_label else name
            for number, source in enumerate(self.iters)
            for name in _absent_labels_of(source)
        ]
        first = self.provide_data[0]
        super().__init__(first.shape[max(DataDesc.get_batch_axis(first.layout), 0)])

    def _described(self, key: str, names: Sequence[Mapping[str, str]] | None) -> list[DataDesc]:
        return [
            DataDesc(
                names[number][each[0]] if names else each[0],
                each[1],
                getattr(each, "dtype", "float32"),
                getattr(each, "layout", "NCHW"),
            )
            for number, source in enumerate(self.iters)
            for each in getattr(source, key)
        ]

    def reset(self) -> None:
        for source in self.iters:
            source.reset()

    def iter_next(self) -> bool:
        batches: list[Any] = [next(source, None) for source in self.iters]
        if len({batch and (batch.pad,) for batch in batches}) > 1:
            raise MismatchError("the iterators have different numbers of samples")
        if batches[0] is None:
            return False
        data = [array for batch in batches for array in batch.data]
        label = [array for batch in batches for array in batch.label or ()]
        self.current_batch = DataBatch(data, label, batches[0].pad, batches[0].index)
        return True
