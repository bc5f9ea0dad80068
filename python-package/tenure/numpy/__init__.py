"""NumPy's interface on Tenure's arrays, with gradients. docs/numpy.md says where the two differ."""

import typing as _typing

from numpy import bool_ as bool_
from numpy import dtype as dtype
from numpy import e as e
from numpy import finfo as finfo
from numpy import float16 as float16
from numpy import float32 as float32
from numpy import float64 as float64
from numpy import iinfo as iinfo
from numpy import inf as inf
from numpy import int8 as int8
from numpy import int32 as int32
from numpy import int64 as int64
from numpy import nan as nan
from numpy import newaxis as newaxis
from numpy import pi as pi
from numpy import set_printoptions as set_printoptions
from numpy import uint8 as uint8

from tenure.base import _lacking
from tenure.numpy import _creation, _elementwise, _products, _reductions, _shapes
from tenure.numpy import linalg as linalg
from tenure.numpy import random as random
from tenure.numpy._array import ndarray as ndarray
from tenure.numpy._creation import *  # noqa: F403
from tenure.numpy._elementwise import *  # noqa: F403
from tenure.numpy._products import *  # noqa: F403
from tenure.numpy._reductions import *  # noqa: F403
from tenure.numpy._shapes import *  # noqa: F403

bool = bool_
if not _typing.TYPE_CHECKING:  # Type checkers follow the imports, but cannot read this list.
    __all__ = [
        "bool",
        "bool_",
        "dtype",
        "e",
        "finfo",
        "float16",
        "float32",
        "float64",
        "iinfo",
        "inf",
        "int8",
        "int32",
        "int64",
        "nan",
        "newaxis",
        "pi",
        "set_printoptions",
        "uint8",
        "linalg",
        "random",
        "ndarray",
        *_creation.__all__,
        *_elementwise.__all__,
        *_products.__all__,
        *_reductions.__all__,
        *_shapes.__all__,
    ]

__getattr__ = _lacking(__name__, {"such function": "[a-z].*"})
