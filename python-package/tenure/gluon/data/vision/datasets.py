"""Image data sets. They read files that are on disk already, and download nothing."""

from __future__ import annotations

import gzip
import os
import tarfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tenure import _native, image
from tenure import ndarray as nd
from tenure._file_state import FileStates
from tenure._scope import _apart, _unscoped
from tenure.base import BadFileError, MissingFileError, _Path
from tenure.gluon.data.dataset import Dataset, RecordFileDataset, _gather_columns
from tenure.ndarray import NDArray
from tenure.util import _in_style

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageRecordDataset",
]

_Transform = Callable[[Any, Any], Any] | None


class _InMemory(Dataset):
    """A sample is an image of shape (height, width, channels) and its int32 label.

    Args:
        root: The folder of the files; by default where MXNet kept them, under ~/.mxnet/datasets.
        train: The training set, or else the test set.
        transform: A function of the image and the label, whose result becomes the sample.
    """

    _folder_name: ClassVar[str]

    def __init__(
        self, root: _Path | None = None, train: bool = True, transform: _Transform = None
    ) -> None:
        if root is None:
            root = os.path.join(
                os.environ.get("MXNET_HOME", "~/.mxnet"), "datasets", self._folder_name
            )
        self._root, self._transform = os.path.expanduser(os.fsdecode(root)), transform
        with _unscoped():
            images, self._label = self._load(train)
            self._data = _in_style(images)

    def _load(self, train: bool) -> tuple[NDArray, Any]:
        raise NotImplementedError

    def _missing(self, what: str) -> Exception:
        return MissingFileError(
            f"there is no {what} in {self._root!r}; put the data set's files there, "
            "or pass their folder as root"
        )

    def __len__(self) -> int:
        return len(self._label)

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx], self._label[idx]
        return sample if self._transform is None else self._transform(*sample)

    def _gather(self, indices: Sequence[int]) -> list[NDArray] | None:
        if self._transform is not None or type(self).__getitem__ is not _InMemory.__getitem__:
            return None
        return _gather_columns([self._data, self._label], indices)


class MNIST(_InMemory):
    """Handwritten digits, or any data set in the same four IDX files, plain or gzipped."""

    _folder_name = "mnist"

    def _load(self, train: bool) -> tuple[NDArray, Any]:
        part = "train" if train else "t10k"
        images, labels = self._read(f"{part}-images", 3), self._read(f"{part}-labels", 1)
        if len(images) != len(labels):
            raise BadFileError(f"{self._root!r} has {len(images)} images for {len(labels)} labels")
        values = labels.asnumpy()
        if (values.astype(np.int32) != values).any():
            raise BadFileError(f"the labels in {self._root!r} are not all whole numbers of int32")
        return images.expand_dims(3, inplace=True), values.astype(np.int32)

    def _read(self, stem: str, rank: int) -> NDArray:
        names = [f"{stem}{mark}idx{rank}-ubyte{ending}" for ending in ("", ".gz") for mark in "-."]
        path = next(
            filter(os.path.isfile, (os.path.join(self._root, name) for name in names)), None
        )
        if path is None:
            raise self._missing(f"{names[0]} or {names[0]}.gz")
        array = _native.load_idx(os.fsencode(path))
        if array.ndim != rank:
            raise BadFileError(
                f"{path!r} should have {rank} dimensions, but has shape {array.shape}"
            )
        return array


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes, in MNIST's format."""

    _folder_name = "fashion-mnist"


def _only(folder: Path, name: str) -> Path | None:
    """The file of that name in the folder, or else in just one of its folders."""
    paths = list(folder.glob(name)) or sorted(folder.glob(f"*/{name}"))
    if len(paths) > 1:
        raise BadFileError(
            f"there are both {str(paths[0])!r} and {str(paths[1])!r}; pass one's folder as root"
        )
    return paths[0] if paths else None


def _members(path: Path, names: list[str]) -> dict[str, bytes]:
    found = {}
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                name = os.path.basename(member.name)
                if name in names and member.isfile() and (file := archive.extractfile(member)):
                    found[name] = file.read()
            while stream.read(1 << 20):  # The checksum stands at the very end.
                pass
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadFileError(f"cannot read {str(path)!r}: {error}") from None
    return found


class CIFAR10(_InMemory):
    """Small photographs in ten classes, from the binary version: its archive, or its .bin files."""

    _folder_name = "cifar10"
    _label_bytes, _label_used = 1, 0

    def _names(self, train: bool) -> list[str]:
        return [f"data_batch_{n}.bin" for n in range(1, 6)] if train else ["test_batch.bin"]

    def _contents(self, names: list[str]) -> list[bytes]:
        folder = Path(self._root)
        found = {name: path.read_bytes() for name in names if (path := _only(folder, name))}
        for path in folder.glob("cifar-*-binary.tar.gz") if len(found) < len(names) else ():
            found |= _members(path, names)
        for name in names:
            if name not in found:
                raise self._missing(f"{name}, or archive with it,")
            if not found[name] or len(found[name]) % (self._label_bytes + 3 * 32 * 32):
                raise BadFileError(f"{name} in {self._root!r} ends in the middle of a picture")
        return [found[name] for name in names]

    def _load(self, train: bool) -> tuple[NDArray, Any]:
        contents = b"".join(self._contents(self._names(train)))
        rows = np.frombuffer(contents, np.uint8).reshape(-1, self._label_bytes + 3 * 32 * 32)
        pictures = rows[:, self._label_bytes :].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return nd.array(pictures, dtype="uint8"), rows[:, self._label_used].astype(np.int32)


class CIFAR100(CIFAR10):
    """The same in 20 classes, or with `fine_label` in 100."""

    _folder_name = "cifar100"
    _label_bytes = 2

    def __init__(
        self,
        root: _Path | None = None,
        fine_label: bool = False,
        train: bool = True,
        transform: _Transform = None,
    ) -> None:
        self._label_used = int(fine_label)
        super().__init__(root, train, transform)

    def _names(self, train: bool) -> list[str]:
        return ["train.bin" if train else "test.bin"]


class ImageRecordDataset(RecordFileDataset):
    """The pictures of a RecordIO file and their labels: in colour, or with `flag` 0 grey."""

    def __init__(
        self, filename: str | os.PathLike[str], flag: int = 1, transform: _Transform = None
    ) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: Any) -> Any:
        header, picture = self._record._decode_at(
            self._record._offsets[idx], lambda contents: image.imdecode(contents, self._flag)
        )
        sample = picture, header.label
        return sample if self._transform is None else self._transform(*sample)


class ImageFolderDataset(Dataset):
    """The pictures that ImageFolderIter finds in the folders of `root`, each of which is a class.

    `synsets` has the classes' names, and `items` each file's path and label.
    """

    def __init__(self, root: _Path, flag: int = 1, transform: _Transform = None) -> None:
        self._flag, self._transform = flag, transform
        self.synsets: list[str] = []
        self.items: list[tuple[str, int]] = []
        folder = Path(os.fsdecode(root)).expanduser()
        with _apart():
            listing = _native.image_folder_list(os.fsencode(folder)).asnumpy().tobytes()
        for name in map(os.fsdecode, listing.split(b"\0")[:-1]):
            if "/" in name:
                self.items.append((str(folder / name), len(self.synsets) - 1))
            else:
                self.synsets.append(name)
        self._states = FileStates(path for path, _ in self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        try:
            sample = image.imread(path, self._flag), label
        finally:
            self._states.require_unchanged(path)
        return sample if self._transform is None else self._transform(*sample)
