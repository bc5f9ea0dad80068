"""Refuses values that NumPy would turn into numbers by dropping a part of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.base import ArgumentError

_MAY_LOSE_PARTS = (list, tuple, np.ndarray, np.complexfloating)


def require_plain_numbers(values: Any) -> None:
    """Raises for None, and for masked entries or imaginary parts in an array or a list of them."""
    if isinstance(values, np.ndarray | np.complexfloating):
        if type(values) is not np.ndarray and np.ma.is_masked(values):
            raise ArgumentError("there are masked entries; give them a value with filled()")
        if values.dtype.kind == "c" and values.imag.any():
            raise ArgumentError("there are complex numbers; take their real part or their abs")
    elif isinstance(values, list | tuple):
        if values and isinstance(values[0], _MAY_LOSE_PARTS):
            for each in values:
                require_plain_numbers(each)
    elif values is None:
        raise ArgumentError("None is not a number")
