"""What would lose a part of its values, or could be read in two ways, is an error."""

import numpy as onp
import pytest

import tenure as mx
from tenure import nd, np, npx
from tenure.gluon import data

READERS = [
    nd.array,
    lambda values: nd.array(values, dtype="float64"),
    lambda values: nd.array(list(values)),
    lambda values: nd.from_numpy(values, zero_copy=False),
    lambda values: np.array(values, "float64"),
    lambda values: np.zeros((2, 2)) + values,
    lambda values: mx.io.NDArrayIter(values, batch_size=2).next().data[0],
    lambda values: next(iter(data.DataLoader(data.ArrayDataset(values), 2))),
    lambda values: next(iter(data.DataLoader(list(values), 2))),
]


@pytest.mark.parametrize("read", READERS)
def test_masked_entries_do_not_become_data(read):
    values = onp.ma.array([[1.0, 2], [3, -9999]], mask=False)
    assert read(values).asnumpy().tolist() == values.tolist()
    values[1, 1] = onp.ma.masked
    with pytest.raises(ValueError, match="masked entries"):
        read(values)


@pytest.mark.parametrize("read", READERS)
def test_imaginary_parts_are_not_dropped(read):
    with pytest.raises(mx.TenureError, match="complex"):
        read(onp.fft.fft2([[1.0, 2], [3, 4]]) + 1j)


@pytest.mark.parametrize("module", [nd, np])
def test_none_is_no_array(module):
    with pytest.raises(ValueError, match="None is not a number"):
        module.array(None)


@pytest.mark.parametrize("other", [[1, 2], (1, 2)])
@pytest.mark.parametrize("compare", [lambda a, b: a == b, lambda a, b: b != a])
def test_a_list_is_not_compared_by_identity(compare, other):
    for ours in (nd.array([1, 2]), mx.sym.var("x")):
        with pytest.raises(TypeError, match="convert the"):
            compare(ours, other)
    assert compare(np.array([1, 2]), other).shape == (2,)


@pytest.mark.parametrize("rows", [[[1, 2, 3], [4, 5, 6]], [1, 2, 3]])
def test_rows_in_a_list_do_not_become_separate_inputs(rows):
    with pytest.raises(TypeError, match="samples or separate inputs"):
        mx.io.NDArrayIter(rows)
    assert len(list(mx.io.NDArrayIter(onp.array(rows)))) == len(rows)


def test_a_negative_count_of_samples():
    with pytest.raises(mx.TenureError, match="cannot take -1 samples"):
        data.SimpleDataset([1, 2, 3]).take(-1)


@pytest.mark.parametrize(
    "name",
    [
        "uniform",
        "normal",
        "lognormal",
        "gumbel",
        "logistic",
        "exponential",
        "rayleigh",
        "weibull",
        "pareto",
        "power",
        "chisquare",
        "gamma",
        "poisson",
        "bernoulli",
    ],
)
def test_draws_never_share_their_noise(name):
    draw = getattr(npx.random if name == "bernoulli" else np.random, name)
    parameter = np.full((2, 1), 0.5)
    for size in [(), 1, 200, (1, 200), (3, 200)]:
        with pytest.raises(ValueError, match="does not broadcast to size"):
            draw(parameter, size=size)
    first, second = draw(parameter, size=(2, 200)).tolist()
    assert first != second
