"""A list keeps its meaning and its digits when it becomes an array."""

import numpy as onp
import pytest

from tenure import nd, np


@pytest.mark.parametrize("mask", [[True, False, True], tuple(onp.array([True, False, True]))])
def test_a_mask_from_a_list_is_never_read_as_positions(mask):
    x = np.array([5, 6, 7])
    assert x[np.array(mask)].tolist() == [5, 7]
    x[np.array(mask)] = 0
    assert x.tolist() == [0, 6, 0]
    with pytest.raises(IndexError, match="could be the positions"):
        nd.arange(3)[nd.array(mask)]


def test_only_a_list_of_nothing_but_booleans_is_a_mask():
    assert np.array([[True], [False]]).dtype == "bool"
    assert {np.array(each).dtype.name for each in ([], [[]], [True, 2], [0, 1])} == {"float32"}


def test_booleans_subtract_as_numbers_and_differ_as_booleans():
    a, b = np.array([True, False, True]), np.array([False, True, True])
    assert (a - b).tolist() == [1, -1, 0]
    assert (np.diff(b).dtype, np.diff(b).tolist()) == ("bool", [True, False])


@pytest.mark.parametrize(
    "expression",
    [
        "x == y",
        "y != x",
        "x - y",
        "y + x",
        "np.where(x < 0, x, y)",
        "np.concatenate([x, y])",
        "np.maximum(x, y)",
        "np.array_equal(x, y)",
        "np.dot(x, y)",
        "x @ y",
        "np.outer(y, x)",
        "np.vdot(x, y)",
        "np.tensordot(y, x, 1)",
    ],
)
@pytest.mark.parametrize("y", [[2**24 + 1, 3], [0.1, 0.7]])
def test_a_list_has_the_digits_of_the_array_beside_it(expression, y):
    actual, expected = (
        eval(expression, {"np": module, "x": module.array(onp.array(y)), "y": y})
        for module in (np, onp)
    )
    assert onp.asarray(actual).dtype == onp.asarray(expected).dtype
    onp.testing.assert_allclose(onp.asarray(actual, float), onp.asarray(expected, float), 1e-14)


def test_a_list_does_not_widen_float32_or_wrap_bytes():
    assert (np.ones(2) * [1, 2]).dtype == (np.ones(1, "int32") * [0.5]).dtype == "float32"
    assert (np.ones(1, "uint8") + [300]).tolist() == [301]  # noqa: RUF005
