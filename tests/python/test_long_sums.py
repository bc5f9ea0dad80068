"""Kernels keep the stated tolerance however many terms a sum has.

Equal terms are the hard case, since each addition then rounds the same way.
"""

import numpy as np
import pytest

from support import close
from tenure import autograd, nd

pytestmark = [pytest.mark.cpu, pytest.mark.sweep]

TENTH = float(np.float32(0.1))


@pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 1, 10_000_000), (2, 17, 300_000), (17, 33, 100_000), (13, 13, 60_000)]
)
@pytest.mark.parametrize(("transpose_a", "transpose_b"), [(0, 0), (0, 1), (1, 0)])
def test_products(m, n, k, transpose_a, transpose_b):
    a = nd.full((k, m) if transpose_a else (m, k), TENTH)
    b = nd.ones((n, k) if transpose_b else (k, n))
    close(nd.dot(a, b, transpose_a, transpose_b), np.full((m, n), k * TENTH), 1e-5)


@pytest.mark.parametrize(
    ("data", "kernel", "stride", "groups"),
    [
        ((2, 1, 700, 700), 3, 1, 1),
        ((2, 4, 700, 500), 1, 2, 1),
        ((2, 4, 700, 500), 2, 1, 1),
        ((600, 4, 30, 30), 3, 1, 4),
        ((1, 16, 550, 550), 3, 1, 1),
    ],
)
def test_a_convolutions_gradients(data, kernel, stride, groups):
    x = nd.random.uniform(shape=data)
    weight, bias = nd.ones((16, data[1] // groups, kernel, kernel)), nd.ones(16)
    weight.attach_grad()
    bias.attach_grad()
    with autograd.record():
        y = nd.Convolution(x, weight, bias, (kernel,) * 2, (stride,) * 2, (), (), 16, groups)
    y.backward()
    met = x.asnumpy()[:, 0, ::stride, ::stride][:, : y.shape[2], : y.shape[3]]
    close(weight.grad[0, 0, 0, 0], [met.sum(dtype="float64")], 1e-5)
    close(bias.grad, [y.size / 16] * 16, 1e-5)


@pytest.mark.parametrize("window", [{"global_pool": True}, {"kernel": (1000, 999)}])
@pytest.mark.parametrize(("pool_type", "divisor"), [("sum", 1), ("avg", 999_000)])
def test_pooling(window, pool_type, divisor):
    pooled = nd.Pooling(nd.full((1, 2, 1000, 999), TENTH), pool_type=pool_type, **window)
    close(pooled / TENTH, np.full((1, 2, 1, 1), 999_000 / divisor), 1e-5)


def test_a_norm_over_a_long_row():
    x = np.tile(np.float32([0.1, 0.1, 0.7]), 2_000_000).reshape(1, -1)
    given, ones = nd.array(x), nd.ones(x.size)
    given.attach_grad()
    with autograd.record():
        y = nd.LayerNorm(given, ones, ones * 0)
    y.backward(nd.full(x.shape, TENTH))
    exact = x.astype("float64")
    close(y[0, :3], ((exact - exact.mean()) / np.sqrt(exact.var() + 1e-5))[0, :3])
    close(given.grad.abs().max(), [0])


@pytest.mark.parametrize("norm", [nd.LayerNorm, nd.InstanceNorm])
def test_a_norms_gradient_over_many_rows(norm):
    beta = nd.zeros(2)
    beta.attach_grad()
    with autograd.record():
        y = norm(nd.ones((500_000, 2, 2)), nd.ones(2), beta)
    y.backward(nd.full(y.shape, TENTH))
    close(beta.grad, [1e6 * TENTH] * 2)


@pytest.mark.cpu
def test_the_gradient_of_a_row_that_is_taken_very_often():
    table = nd.zeros((2, 3, 2))
    table.attach_grad()
    indices = nd.concat(nd.full(300_000, 2), nd.zeros(5), dim=0)
    with autograd.record():
        rows = nd.take(table, indices, axis=1) * 0.1
    rows.backward()
    expected = np.broadcast_to(np.reshape([0.5, 0, 30_000], (3, 1)), table.shape)
    np.testing.assert_allclose(table.grad.asnumpy(), expected, 1e-6)
