"""Batches, the base of all iterators, and the one over arrays."""

from __future__ import annotations

import copy
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from tenure import ndarray as nd
from tenure._dtypes import DTypeLike
from tenure._scope import _apart
from tenure.base import ArgumentError, ArgumentTypeError, NotSupportedError
from tenure.ndarray import NDArray

if TYPE_CHECKING:
    from tenure.kvstore import KVStore

__all__ = ["DataBatch", "DataDesc", "DataIter", "NDArrayIter"]

_Batch = TypeVar("_Batch")


class _NameAndShape(NamedTuple):
    name: str
    shape: tuple[int, ...]


class DataDesc(_NameAndShape):
    """An input's name and shape, as a pair, with its type and the order of its axes."""

    dtype: DTypeLike
    layout: str | None

    def __new__(
        cls,
        name: str,
        shape: Sequence[int],
        dtype: DTypeLike = np.float32,
        layout: str | None = "NCHW",
    ) -> DataDesc:
        self = super().__new__(cls, name, tuple(shape))
        self.dtype, self.layout = dtype, layout
        return self

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """The position of N in `layout`, or -1."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Sequence[Any], types: Sequence[Any] | None) -> list[DataDesc]:
        """From pairs of a name and a shape, and of a name and a type."""
        return [
            DataDesc(name, shape, dict(types or ()).get(name, np.float32)) for name, shape in shapes
        ]


class _RolledOver(int):
    """A `pad` that counts real samples from the last pass, so that none may be left out."""


class DataBatch:
    """Lists of data and label arrays. The last `pad` samples only fill the batch up."""

    def __init__(
        self,
        data: Sequence[NDArray] | None,
        label: Sequence[NDArray] | None = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Sequence[Any] | None = None,
        provide_label: Sequence[Any] | None = None,
    ) -> None:
        if not all(arrays is None or isinstance(arrays, list | tuple) for arrays in (data, label)):
            raise ArgumentTypeError("data and label must be lists of arrays")
        self.data, self.label, self.pad, self.index = data, label, pad, index
        self.bucket_key = bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        data = [array.shape for array in self.data or ()]
        label = [array.shape for array in self.label] if self.label else None
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """The base of all iterators. A subclass defines `next`, or `iter_next` and the getters.

    It also has `provide_data` and `provide_label`, which list a DataDesc for each array.
    """

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> DataIter:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def reset(self) -> None:
        """Starts the next pass."""

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        batch = DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())
        return _with_names_of(self, batch)

    def iter_next(self) -> bool:
        """Moves to the next batch, and returns whether there is one."""
        raise NotImplementedError(f"{type(self).__name__} must define next or iter_next")

    def getdata(self) -> Sequence[NDArray] | None:
        return None

    def getlabel(self) -> Sequence[NDArray] | None:
        return None

    def getpad(self) -> int | None:
        return None

    def getindex(self) -> Any:
        return None


def _with_names_of(source: Any, batch: _Batch) -> _Batch:
    """Gives a batch that does not name its arrays the names that its iterator has for them."""
    if isinstance(batch, DataBatch):
        for key in ("provide_data", "provide_label"):
            if getattr(batch, key, None) is None:
                setattr(batch, key, getattr(source, key, None))
        if absent := _absent_labels_of(source):
            vars(batch)["_absent_labels"] = absent
    return batch


def _absent_labels_of(batches: Any) -> list[str]:
    """Of an iterator or a batch: the labels that are only zeros, because the file has none."""
    return getattr(batches, "_absent_labels", [])


def _shard_of(batches: Any, store: KVStore) -> Any:
    """What this rank trains on: its part, if all ranks hold the same data. All must ask."""
    if _has_known_samples(type(batches)):
        part = batches._shard(store)
    else:
        part = None
        store._all_hold(None)
    verdict = "its data whole" if part is None else "a part of the data, which all ranks hold"
    logging.getLogger("tenure").info("Each rank trains on %s", verdict)
    return batches if part is None else part


def _has_known_samples(kind: type[Any]) -> bool:
    """Whether the class can compare its samples. A subclass's batches may come from anywhere."""
    base = next((each for each in kind.__mro__ if "_shard" in vars(each)), None)
    steps = ("__iter__", "__next__", "next", "iter_next", "getdata", "getlabel", "reset")
    return base is not None and all(getattr(kind, step) is getattr(base, step) for step in steps)


def _as_host(values: Any) -> Any:
    """Nested lists as a NumPy array, so that their integers are not rounded unnoticed either."""
    return np.asarray(values) if isinstance(values, list | tuple) else values


def _is_array(item: object) -> bool:
    return not isinstance(item, list | tuple | int | float | np.generic)


def _named_arrays(source: Any, default_name: str) -> list[tuple[str, NDArray]]:
    if source is None:
        return []
    if not isinstance(source, list | tuple | Mapping):
        source = [source]
    elif not isinstance(source, Mapping) and len(source) > 1 and not all(map(_is_array, source)):
        raise ArgumentTypeError(
            f"the {default_name} is a list of numbers or lists, which could be samples or separate "
            "inputs; convert the whole, or else each input, with numpy.array"
        )
    if isinstance(source, Mapping):
        pairs = sorted(source.items())
    elif len(source) == 1:
        pairs = [(default_name, source[0])]
    else:
        pairs = [(f"_{index}_{default_name}", array) for index, array in enumerate(source)]
    # Under handles of the iterator's own, so that no scope can take them away.
    with _apart():
        return [
            (name, array.detach() if isinstance(array, NDArray) else nd.array(_as_host(array)))
            for name, array in pairs
        ]


class NDArrayIter(DataIter):
    """Batches of arrays that are in memory. As in MXNet, NumPy arrays become float32.

    It is an error if that would round an integer. An NDArray keeps its type.

    Args:
        data: An array, a list of them or a dict of them, with the samples on the first axis. As in
            MXNet, a batch has a dict's arrays in the order of their names.
        label: The same, or None.
        shuffle: Take a new order for each pass, from NumPy's generator.
        last_batch_handle: What becomes of a short last batch. "pad" fills it from the start,
            "discard" drops it, and "roll_over" puts it at the start of the next pass.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(batch_size)
        self.data, self.label = _named_arrays(data, data_name), _named_arrays(label, label_name)
        lengths = [(name, len(array)) for name, array in self.data + self.label]
        if DataDesc.get_batch_axis(layout) > 0:
            raise NotSupportedError(
                f"NDArrayIter takes samples from the first axis, not as in {layout!r}"
            )
        if not self.data or len({length for _, length in lengths}) != 1:
            raise ArgumentError(f"expected data, and arrays of one length, not {dict(lengths)}")
        if last_batch_handle not in ("pad", "discard", "roll_over"):
            raise ArgumentError(f"unknown last_batch_handle {last_batch_handle!r}")
        if batch_size < 1:
            raise ArgumentError(f"batch_size must be positive, not {batch_size}")
        self.num_data = len(self.data[0][1])
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        self.idx = np.arange(self.num_data)
        self.hard_reset()

    def _describe(self, arrays: list[tuple[str, NDArray]]) -> list[DataDesc]:
        return [
            DataDesc(name, (self.batch_size, *array.shape[1:]), array.dtype, self.layout)
            for name, array in arrays
        ]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._describe(self.label)

    def _shard(self, store: KVStore) -> DataIter | None:
        # A program may have chosen some of the rows by setting `idx`.
        rows = np.sort(self.idx) if self.shuffle else np.asarray(self.idx)
        with _apart():
            if not store._all_hold(
                [*self.data, *self.label, ("rows", nd.array(rows, dtype="int64"))]
            ):
                return None
        if self.last_batch_handle == "discard" and len(rows) // store.num_workers < self.batch_size:
            raise ArgumentError(
                f"{len(rows)} samples cannot give {store.num_workers} ranks "
                f"a batch of {self.batch_size}"
            )
        part = copy.copy(self)
        part.idx = rows[store.rank :: store.num_workers].copy()
        part.hard_reset()
        return part

    def hard_reset(self) -> None:
        """Starts a pass, with nothing rolled over."""
        self._start(self.idx[:0])

    def reset(self) -> None:
        left = self._order[self.cursor + self.batch_size :]
        rolls = self.last_batch_handle == "roll_over" and len(left) < self.batch_size
        self._start(left if rolls else left[:0])

    def _start(self, carried: Any) -> None:
        if self.shuffle:
            np.random.shuffle(self.idx)
        self._order, self._carried = np.concatenate([carried, self.idx]), len(carried)
        self.cursor = -self.batch_size

    def iter_next(self) -> bool:
        left = len(self._order) - (self.cursor + self.batch_size)
        if left < (1 if self.last_batch_handle == "pad" else self.batch_size):
            return False
        self.cursor += self.batch_size
        return True

    def _gather(self, arrays: list[tuple[str, NDArray]]) -> list[NDArray]:
        if self.cursor < 0:
            raise ArgumentError("call iter_next before reading a batch")
        rows = self._order.take(range(self.cursor, self.cursor + self.batch_size), mode="wrap")
        return [array.take(nd.array(rows, array.context, np.int64)) for _, array in arrays]

    def getdata(self) -> list[NDArray]:
        return self._gather(self.data)

    def getlabel(self) -> list[NDArray]:
        return self._gather(self.label)

    def getpad(self) -> int:
        """As in MXNet, a first batch counts the samples that were rolled over into it."""
        if self.cursor == 0 and self._carried:
            return _RolledOver(self._carried)
        return max(self.cursor + self.batch_size - len(self._order), 0)
