"""Reads the operator registry of a built library, for the generators."""

import ctypes
import json
from pathlib import Path
from typing import Any

Record = dict[str, Any]
# The modules, such as nd.linalg, for the operators whose names begin so.
NAMESPACES = {"contrib": "_contrib_", "image": "_image_", "linalg": "_linalg_"}


def read_operators(library_path: Path | str) -> list[Record]:
    """The JSON of TnOperatorDescribe, for every operator."""
    library = ctypes.CDLL(str(library_path))
    library.TnGetLastError.restype = ctypes.c_char_p

    def call(name: str, *arguments: object) -> None:
        if getattr(library, name)(None, *arguments) != 0:
            raise RuntimeError(library.TnGetLastError().decode())

    count, length = ctypes.c_int64(), ctypes.c_int64()
    call("TnOperatorGetCount", ctypes.byref(count))
    records = []
    for number in map(ctypes.c_int64, range(count.value)):
        call("TnOperatorDescribe", number, None, ctypes.c_int64(0), ctypes.byref(length))
        buffer = ctypes.create_string_buffer(length.value + 1)
        call("TnOperatorDescribe", number, buffer, ctypes.c_int64(len(buffer)), None)
        records.append(json.loads(buffer.value))
    return records


def names_of(record: Record) -> list[str]:
    return [record["name"], *record["aliases"]]


def names_in(module: str, record: Record) -> list[str]:
    """The operator's names in `op`, in `_internal`, or in one of the NAMESPACES."""
    if prefix := NAMESPACES.get(module):
        return [name.removeprefix(prefix) for name in names_of(record) if name.startswith(prefix)]
    return [name for name in names_of(record) if name.startswith("_") == (module == "_internal")]
