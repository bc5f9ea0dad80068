"""RecordIO files, and the records of labelled pictures in them."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tenure import _native
from tenure import ndarray as nd
from tenure._file_state import FileStates
from tenure._scope import _apart
from tenure.base import ArgumentError, BadFileError, StateError, _Path

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]

_T = TypeVar("_T")
_HEADER = struct.Struct("<IfQQ")


class MXRecordIO:
    """Reads ("r") or writes ("w") records in order. It holds no open file, so it can be copied.

    Reading raises an error once the file has changed, until `reset`.
    """

    def __init__(self, uri: _Path, flag: str) -> None:
        if flag not in ("r", "w"):
            raise ArgumentError(f"flag must be 'r' or 'w', not {flag!r}")
        self.uri, self.flag, self.writable = uri, flag, flag == "w"
        self._path = os.path.abspath(os.fsencode(uri))
        self.open()

    def open(self) -> None:
        """Goes to the start, which for writing empties the file."""
        open(self._path, f"{self.flag}b").close()
        self._states = FileStates([] if self.writable else [self._path])
        self.is_open, self._offset = True, 0

    def close(self) -> None:
        self.is_open = False

    def reset(self) -> None:
        self.open()

    def __enter__(self) -> MXRecordIO:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _require(self, flag: str) -> None:
        if not self.is_open or flag != self.flag:
            raise StateError(f"{os.fsdecode(self.uri)!r} is not open with the flag {flag!r}")

    def tell(self) -> int:
        return self._offset

    def write(self, buf: bytes) -> None:
        self._require("w")
        self._offset = _native.record_append(self._path, buf)

    def _read_at(self, offset: int) -> bytes | None:
        self._require("r")
        try:
            with _apart():
                record, after = _native.record_read(self._path, offset)
        finally:
            self._states.require_unchanged(self._path)
        self._offset = after
        return None if record is None else record.asnumpy().tobytes()

    def _record_at(self, offset: int) -> bytes:
        if (record := self._read_at(offset)) is None:
            raise BadFileError(f"{os.fsdecode(self.uri)!r} ends before the record at {offset}")
        return record

    def _decode_at(self, offset: int, decode: Callable[[bytes], _T]) -> tuple[IRHeader, _T]:
        """The header and the picture of a record. An error names the file and the place."""
        record = self._record_at(offset)
        try:
            header, contents = unpack(record)
            return header, decode(contents)
        except BadFileError as error:
            raise BadFileError(
                f"cannot load {os.fsdecode(self.uri)!r}: the record at offset {offset}: {error}"
            ) from None

    def read(self) -> bytes | None:
        """The next record, or None at the end."""
        return self._read_at(self._offset)


class MXIndexedRecordIO(MXRecordIO):
    """Records by key, through a text file of keys and offsets. `read_idx` is thread-safe."""

    def __init__(
        self, idx_path: _Path, uri: _Path, flag: str, key_type: Callable[[Any], Any] = int
    ) -> None:
        self.idx_path, self.key_type = os.path.abspath(idx_path), key_type
        super().__init__(uri, flag)

    def open(self) -> None:
        self.idx: dict[Any, int] = {}
        self._offsets: list[int] = []  # Of every line, whatever its key.
        self._repeats: dict[Any, int] = {}  # The line that gives a key a second record.
        encoding = "utf-8" if self.writable else "utf-8-sig"
        mode = "w+" if self.writable else "r"
        with open(self.idx_path, mode, encoding=encoding, errors="surrogateescape") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    self._add_line(number, line)
        self.keys = list(self.idx)
        super().open()
        if not self.idx and os.path.getsize(self._path) > 0:
            raise BadFileError(
                f"{self.idx_path!r} is empty, but {os.fsdecode(self.uri)!r} has records"
            )

    def _add_line(self, number: int, line: str) -> None:
        try:
            name, place = line.rsplit(None, 1)
            key, offset = self.key_type(name), int(place)
        except ValueError:
            raise BadFileError(
                f"line {number} of {self.idx_path!r} is not a key and an offset"
            ) from None
        if self.idx.setdefault(key, offset) != offset:
            self._repeats.setdefault(key, number)
        self._offsets.append(offset)

    def _offset_of(self, key: Any) -> int:
        if key in self._repeats:
            raise BadFileError(
                f"line {self._repeats[key]} of {self.idx_path!r} repeats the key {key!r} "
                "for another record"
            )
        return self.idx[key]

    def seek(self, idx: Any) -> None:
        self._require("r")
        self._offset = self._offset_of(idx)

    def read_idx(self, idx: Any) -> bytes:
        if (record := self._read_at(self._offset_of(idx))) is None:
            raise BadFileError(f"{os.fsdecode(self.uri)!r} ends before the record of key {idx!r}")
        return record

    def write_idx(self, idx: Any, buf: bytes) -> None:
        key, offset = self.key_type(idx), self._offset
        if len(str(key).splitlines()) != 1:
            raise ArgumentError(f"a key must be one line of text, not {key!r}")
        self.write(buf)
        with open(self.idx_path, "a", encoding="utf-8") as lines:
            lines.write(f"{key}\t{offset}\n")
        self.idx[key] = offset
        self.keys.append(key)


class IRHeader(NamedTuple):
    """`label` is a number, or an array of `flag` numbers."""

    flag: int
    label: Any
    id: int
    id2: int


def _labels_as(labels: Any, dtype: Any) -> np.ndarray[Any, Any]:
    """As a NumPy array. A floating type may round a fraction, but no type a whole number."""
    given = np.asarray(labels, np.float64)
    with np.errstate(all="ignore"):
        stored = given.astype(dtype)
    wrong = stored != given
    if stored.dtype.kind not in "iub":
        wrong &= np.isinf(stored) | (np.trunc(given) == given)
    if wrong.any():
        raise ArgumentError(f"the label {given[wrong][0]:.17g} does not fit {stored.dtype.name}")
    return np.asarray(stored)


def pack(header: Any, s: bytes) -> bytes:
    """A record of a header and contents."""
    _, label, *ids = header
    labels = _labels_as(label, "<f4")
    if labels.ndim == 0:
        return _HEADER.pack(0, labels, *ids) + s
    return _HEADER.pack(labels.size, 0, *ids) + labels.tobytes() + s


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The reverse of `pack`."""
    try:
        count, label, *ids = _HEADER.unpack_from(s)
        label = np.frombuffer(s, "<f4", count, _HEADER.size) if count else label
    except (struct.error, ValueError):
        raise BadFileError("the record is too short for its header") from None
    return IRHeader(count, label, *ids), s[_HEADER.size + 4 * count :]


def pack_img(header: Any, img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """A record of a picture, whose channels are in OpenCV's order: blue, green, red."""
    kind = img_fmt.lower().removeprefix(".").replace("jpg", "jpeg")
    values = np.atleast_3d(np.asarray(img))[..., ::-1]
    if values.size and not (values.min() >= 0 and values.max() < 256):
        raise ArgumentError(
            f"a picture holds bytes, not values from {values.min()} to {values.max()}"
        )
    with _apart():
        picture = nd.array(
            np.rint(values).clip(0, 255) if values.dtype.kind == "f" else values, dtype="uint8"
        )
        return pack(header, _native.image_encode(picture, kind, quality).asnumpy().tobytes())


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, Any]:
    """The reverse of `pack_img`, as a NumPy array: in colour (1), grey (0) or as it is (-1)."""
    header, contents = unpack(s)
    with _apart():
        picture = _native.image_decode(contents, {-1: 0, 0: 1}.get(iscolor, 3)).asnumpy()
    return header, picture[..., 0] if picture.shape[2] == 1 else picture[..., ::-1].copy()
