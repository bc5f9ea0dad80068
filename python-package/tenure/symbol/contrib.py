"""The operators that MXNet kept apart as experimental."""

import typing as _typing

from tenure.base import _lacking
from tenure.symbol import _contrib
from tenure.symbol._contrib import *  # noqa: F403

if not _typing.TYPE_CHECKING:  # Type checkers follow the imports, but cannot read this list.
    __all__ = [*_contrib.__all__]

__getattr__ = _lacking(
    __name__,
    {
        "control-flow operators": "foreach|while_loop|cond",
        "quantization": ".*quantize.*",
        "such operator": "[A-Za-z].*",
    },
)
