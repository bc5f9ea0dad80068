"""Arrays, and the operators on them."""

import typing as _typing

from tenure.base import _lacking
from tenure.ndarray import _creation, _functions
from tenure.ndarray import _internal as _internal
from tenure.ndarray import contrib as contrib
from tenure.ndarray import image as image
from tenure.ndarray import linalg as linalg
from tenure.ndarray import op as op
from tenure.ndarray import random as random
from tenure.ndarray._creation import *  # noqa: F403
from tenure.ndarray._custom import Custom as Custom
from tenure.ndarray._functions import *  # noqa: F403
from tenure.ndarray.ndarray import NDArray as NDArray
from tenure.ndarray.op import *  # noqa: F403

if not _typing.TYPE_CHECKING:  # Type checkers follow the imports, but cannot read this list.
    __all__ = [
        "Custom",
        "NDArray",
        "contrib",
        "image",
        "linalg",
        "op",
        "random",
        *_creation.__all__,
        *_functions.__all__,
        *op.__all__,
    ]

__getattr__ = _lacking(
    __name__,
    {
        "sparse storage": "sparse|cast_storage",
        "such update; the optimizers fuse their own": "(preloaded_)?multi_.*_update|mp_lamb.*",
        "such operator": "reset_arrays|Correlation|IdentityAttachKLSparseReg",
    },
)
