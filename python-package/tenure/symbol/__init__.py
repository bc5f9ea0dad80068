"""Symbols, which describe computations without running them, and the operators on them."""

import typing as _typing

from tenure.base import _lacking
from tenure.symbol import _functions
from tenure.symbol import _internal as _internal
from tenure.symbol import contrib as contrib
from tenure.symbol import image as image
from tenure.symbol import linalg as linalg
from tenure.symbol import op as op
from tenure.symbol import random as random
from tenure.symbol._functions import *  # noqa: F403
from tenure.symbol.op import *  # noqa: F403
from tenure.symbol.symbol import Symbol as Symbol

if not _typing.TYPE_CHECKING:  # Type checkers follow the imports, but cannot read this list.
    __all__ = [
        "Symbol",
        "contrib",
        "image",
        "linalg",
        "op",
        "random",
        *_functions.__all__,
        *op.__all__,
    ]

__getattr__ = _lacking(
    __name__,
    {
        "sparse storage": "sparse|cast_storage",
        "symbols in NumPy's style; hybridize a block instead": "np|npx",
        "such update; the optimizers fuse their own": "(preloaded_)?multi_.*_update|mp_lamb.*",
        "such operator": "reset_arrays|Correlation|IdentityAttachKLSparseReg",
    },
)
