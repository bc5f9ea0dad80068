"""Batches of pictures, through steps that are written in Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure import ndarray as nd
from tenure import recordio
from tenure._file_state import FileStates
from tenure.base import ArgumentError, BadFileError
from tenure.image._augmenters import Augmenter, CreateAugmenter
from tenure.image._functions import imdecode, imread
from tenure.io import DataBatch, DataDesc, DataIter, NDArrayIter
from tenure.ndarray import NDArray


def _read_list(path: str, label_width: int) -> tuple[dict[int, list[Any]], dict[int, int]]:
    """The entry of each key, and its line: the key, labels and a name, separated by tabs."""
    entries: dict[int, list[Any]] = {}
    line_numbers: dict[int, int] = {}
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                first, *labels, name = line.rstrip().split("\t")
                key, entry = int(first), [[float(label) for label in labels], name]
            except ValueError:
                raise BadFileError(
                    f"line {number} of {path!r} is not a key, labels and a name, separated by tabs"
                    f": {line.rstrip()[:80]!r}"
                ) from None
            if len(labels) != label_width:
                raise BadFileError(
                    f"line {number} of {path!r} has {len(labels)} labels, "
                    f"but label_width is {label_width}"
                )
            if key in entries:
                raise BadFileError(f"line {number} of {path!r} repeats the key {key}")
            entries[key], line_numbers[key] = entry, number
    if not entries:
        raise BadFileError(f"{path!r} lists no pictures")
    return entries, line_numbers


class ImageIter(DataIter):
    """Pictures from `path_imgrec`, or from the files that a list names under `path_root`.

    `imglist` holds [label, name] for each. Without `aug_list`, `kwargs` go to CreateAugmenter.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: str | None = None,
        path_imglist: str | None = None,
        path_root: str | None = None,
        path_imgidx: str | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Augmenter] | None = None,
        imglist: Sequence[Any] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        if aug_list is not None and kwargs:
            raise ArgumentError(f"aug_list replaces {sorted(kwargs)}; give one or the other")
        if path_imglist and imglist:
            raise ArgumentError("give either path_imglist or imglist")
        if path_imgidx and not path_imgrec:
            raise ArgumentError("path_imgidx needs path_imgrec")
        super().__init__(batch_size)
        self.data_shape, self.label_width, self.path_root = (
            tuple(data_shape),
            label_width,
            path_root,
        )
        self.auglist = CreateAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        self._list_path = os.fsdecode(path_imglist or "")
        self.imglist, self._line_numbers = (
            _read_list(self._list_path, label_width)
            if path_imglist
            else (dict(enumerate(imglist or ())), {})
        )
        self.imgrec = recordio.MXRecordIO(path_imgrec, "r") if path_imgrec else None
        # For each picture, its record's offset or its key in the list.
        places = (
            list(self.imglist) if self.imgrec is None else self._offsets(self.imgrec, path_imgidx)
        )
        if not places:
            raise ArgumentError("there are no pictures: give path_imgrec, path_imglist or imglist")
        if not 0 <= part_index < num_parts <= len(places):
            raise ArgumentError(
                f"there is no part {part_index} of {num_parts} in {len(places)} pictures"
            )
        first, end = (len(places) * part // num_parts for part in (part_index, part_index + 1))
        self._states = FileStates(() if self.imgrec else map(self._path_of, places[first:end]))
        own = nd.array(places[first:end], dtype="int64")
        self._places = NDArrayIter(own, None, batch_size, shuffle, last_batch_handle)
        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape, dtype)]

    @staticmethod
    def _offsets(records: recordio.MXRecordIO, index: str | None) -> list[int]:
        if index:
            return recordio.MXIndexedRecordIO(index, records.uri, "r")._offsets
        offsets = [0]
        while records.read() is not None:
            offsets.append(records.tell())
        return offsets[:-1]

    def reset(self) -> None:
        self._places.reset()

    def hard_reset(self) -> None:
        self._places.hard_reset()

    def augmentation_transform(self, data: NDArray) -> NDArray:
        for step in self.auglist:
            data = step(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        return nd.transpose(datum, (2, 0, 1))

    def _path_of(self, key: int) -> str:
        return os.path.join(self.path_root or "", self.imglist[key][-1])

    def _entry_of(self, key: int) -> str:
        if key in self._line_numbers:
            return f"line {self._line_numbers[key]} of {self._list_path!r}"
        return f"entry {key} of imglist"

    def _read_listed(self, key: int, flag: int) -> NDArray:
        path = self._path_of(key)
        try:
            try:
                return imread(path, flag)
            finally:
                self._states.require_unchanged(path)
        except BadFileError as error:
            raise BadFileError(f"{self._entry_of(key)}: {error}") from None
        except OSError as error:
            raise OSError(error.errno, f"{self._entry_of(key)}: {error.strerror}", path) from None

    def _sample(self, place: int) -> tuple[Any, NDArray]:
        flag = int(self.data_shape[0] == 3)
        if self.imgrec is None:
            return self.imglist[place][:-1], self._read_listed(place, flag)
        header, picture = self.imgrec._decode_at(place, lambda contents: imdecode(contents, flag))
        where = f"the record at offset {place} of {os.fsdecode(self.imgrec.uri)!r}"
        if self.imglist and header.id not in self.imglist:
            raise BadFileError(f"{where} has the id {header.id}, which the list lacks")
        label = self.imglist[header.id][:-1] if self.imglist else header.label
        if np.size(label) != self.label_width:
            raise BadFileError(
                f"{where} has {np.size(label)} labels, but label_width is {self.label_width}"
            )
        return label, picture

    def next(self) -> DataBatch:
        batch: Any = self._places.next()
        samples = [self._sample(place) for place in batch.data[0].asnumpy().tolist()]
        pictures = [self.postprocess_data(self.augmentation_transform(p)) for _, p in samples]
        wanted = self.provide_label[0]
        labels = np.reshape([np.ravel(label) for label, _ in samples], wanted.shape)
        return DataBatch(
            [nd.stack(*pictures).astype("float32", copy=False)],
            [nd.array(recordio._labels_as(labels, wanted.dtype), dtype=wanted.dtype)],
            batch.pad,
        )
