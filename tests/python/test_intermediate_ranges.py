"""A result that its type can hold is right, though a step on the way to it would not fit."""

import math

import numpy as onp
import pytest

from tenure import autograd, gluon, nd, np, sym
from tenure.gluon import loss


def with_gradient(function, x):
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    return y.asnumpy(), x.grad.asnumpy()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_sum_of_many_half_precision_arrays_keeps_growing(dtype):
    total = nd.add_n(*[nd.ones(2, dtype=dtype)] * 3072)
    assert total.dtype == nd.ones(1, dtype=dtype).dtype
    assert total.asnumpy().tolist() == [3072, 3072]


@pytest.mark.parametrize("hybridized", [False, True])
@pytest.mark.parametrize("is_leaf", [False, True])
def test_a_half_precision_gradient_from_many_readers_keeps_growing(is_leaf, hybridized):
    def read_often(F, x):
        x = x if is_leaf else -x
        return F.concat(*(x * 1 for _ in range(384)), dim=0)

    block = gluon.nn.HybridLambda(read_often)
    block.hybridize(hybridized)
    _, gradient = with_gradient(block, nd.ones(1, dtype="bfloat16"))
    assert gradient.tolist() == [384 if is_leaf else -384]


LOSSES = [
    (loss.L2Loss, [[300, 0]], [[0, 0]]),
    (loss.L1Loss, [[60000, 0]], [[-60000, 0]]),
    (lambda: loss.HuberLoss(1000), [[300, 0]], [[0, 0]]),
    (loss.SquaredHingeLoss, [[300, -1]], [[-1, -1]]),
    (loss.TripletLoss, [[0, 0]], [[300, 2]], [[300, 1]]),
    (loss.PoissonNLLLoss, [[11.5, 0]], [[8000, 0]]),
    (lambda: loss.PoissonNLLLoss(compute_full=True), [[9.9, 0]], [[20000, 0]]),
    (lambda: loss.PoissonNLLLoss(from_logits=False), [[0, 1]], [[1, 1]]),
    (lambda: loss.SigmoidBCELoss(from_sigmoid=True), [[0, 1]], [[1, 0]]),
    (loss.KLDivLoss, [[9, 0]], [[20000, 0]]),
    (loss.CosineEmbeddingLoss, [[60000, 60000]], [[60000, -30000]], [1]),
    (loss.SDMLLoss, [[0, 300], [1, 300]], [[0, 0], [2, 0]]),
]


@pytest.mark.parametrize("hybridized", [False, True])
@pytest.mark.parametrize("case", LOSSES)
def test_a_loss_in_float16_is_that_of_float32_rounded(case, hybridized):
    block, *inputs = case[0](), *(nd.array(each, dtype="float16") for each in case[1:])
    block.hybridize(hybridized)
    pred, *others = (each.astype("float32") for each in inputs)
    expected = with_gradient(lambda x: block(x, *others), pred)
    actual = with_gradient(lambda x: block(x, *inputs[1:]), inputs[0])
    assert actual[0].dtype == onp.float16
    assert onp.isfinite(actual[0]).all()
    for ours, wide in zip(actual, expected, strict=True):
        with onp.errstate(over="ignore"):
            onp.testing.assert_allclose(ours, wide.astype("float16"), rtol=2e-3)


def test_a_loss_of_symbols_has_the_type_of_its_predictions():
    graph = loss.L2Loss()(sym.var("pred"), sym.var("label"))
    assert graph.infer_type(pred="float16", label="float16")[1] == [onp.float16]


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("float32", [1e-30, 1e-30, 2], [2e-30, 2e-30, 0]),
        ("float32", [1e30, 1e30], [1e30, 1e30]),
        ("float64", [1e-200, 1e-200], [1e-200, 1e-200]),
        ("float16", [1e-4, 1e-4], [1e-4, 1e-4]),
        ("float32", [math.inf, 2, 3], [6, math.inf, math.inf]),
        ("float32", [0, 2, 3], [6, 0, 0]),
    ],
)
def test_the_gradient_of_a_product_is_the_product_of_the_others(dtype, values, expected):
    _, gradient = with_gradient(nd.prod, nd.array(values, dtype=dtype))
    onp.testing.assert_allclose(gradient, onp.array(expected, dtype), rtol=1e-6)


@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2), (1, 2)])
def test_the_gradient_of_a_product_over_any_axes(axis):
    values = onp.random.uniform(0.5, 1.5, (3, 5, 7))
    _, gradient = with_gradient(lambda x: x.prod(axis), nd.array(values, dtype="float64"))
    onp.testing.assert_allclose(gradient, values.prod(axis, keepdims=True) / values)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("float32", 10.0**power) for power in (-30, -13, 0, 13, 20, 37)]
    + [("float64", 10.0**power) for power in (-300, -125, 125, 300)],
)
def test_a_deviation_and_its_gradient_at_any_scale(dtype, scale):
    values = onp.array([[1, 2, 4, 9], [5, 5, 5, 5.5]])
    actual, gradient = with_gradient(lambda x: x.std(1), np.array(values * scale, dtype))
    expected = values.std(1, keepdims=True)
    onp.testing.assert_allclose(actual / scale, expected.ravel(), rtol=1e-5)
    deviations = values - values.mean(1, keepdims=True)
    onp.testing.assert_allclose(gradient, deviations / expected / 4, atol=1e-5)


def test_the_deviation_of_many_large_bfloat16_values():
    x = np.tile(np.array([2.0**70, -(2.0**70)]), 2**16).astype("bfloat16")
    assert x.std().item() == 2.0**70


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("beta", "expected", "slopes"),
    [
        (1, [0, math.inf], [0, 1]),
        (2, [0, math.inf], [0, 1]),
        (-1, [-math.inf, 0], [1, 0]),
        (0, [-math.inf, math.inf], [0.5, 0.5]),
    ],
)
def test_swish_and_its_gradient_have_their_limits(beta, expected, slopes, dtype):
    x = nd.array([-math.inf, math.inf], dtype=dtype)
    actual, gradient = with_gradient(gluon.nn.Swish(beta), x)
    assert (actual.tolist(), gradient.tolist()) == (expected, slopes)
