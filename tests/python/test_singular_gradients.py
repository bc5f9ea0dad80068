"""Results and gradients are finite where a formula would give 0 / 0 or 0 times infinity."""

import numpy as onp
import pytest
from numpy import inf

from support import close
from tenure import autograd, nd, np
from tenure.gluon import loss


def differentiated(function, values, dtype="float32"):
    x = nd.array(values, dtype=dtype)
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    return y.asnumpy().ravel(), x.grad.asnumpy()


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize("order", [None, 0.5, 1, 1.5, 2, 3, inf])
def test_a_norm_has_no_slope_at_zeros(order, dtype):
    def norms(x):
        return np.linalg.norm(x, order, 1)

    lengths, gradient = differentiated(norms, [[0, 0], [0, -2]], dtype)
    close(lengths, [0, 2], 1e-3)
    close(gradient, [[0, 0], [0, -1]], 1e-3)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("other", [[0, 0], [3, 4]])
def test_the_cosine_with_zeros_is_0(hybridize, dtype, other):
    criterion = loss.CosineEmbeddingLoss()
    criterion.hybridize(hybridize)
    others, labels = nd.array([other] * 2, dtype=dtype), nd.array([1, -1], dtype=dtype)
    for function in (
        lambda x: criterion(x, others, labels),
        lambda x: criterion(others, x, labels),
    ):
        losses, gradient = differentiated(function, onp.zeros((2, 2)), dtype)
        assert losses.tolist() == [1, 0]
        assert abs(gradient).max() <= 1


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_the_cosine_does_not_depend_on_the_scale(scale):
    pair = nd.array([[3 * scale, 4 * scale]]), nd.array([[scale, 0]])
    close(loss.CosineEmbeddingLoss()(*pair, nd.ones(1)), [[0.4]])


@pytest.mark.parametrize(
    ("criterion", "pred", "label", "expected"),
    [
        (loss.SoftmaxCELoss(), [0, -inf], [0], [0, 0]),
        (loss.SoftmaxCELoss(sparse_label=False), [0, -inf], [1, 0], [0, 0]),
        (loss.KLDivLoss(), [0, -inf], [1, 0], [-1, 0]),
        (loss.KLDivLoss(from_logits=False), [0, -inf], [1, 0], [0, 0]),
        (loss.SigmoidBCELoss(), [inf, -inf], [1, 0], [0, 0]),
        (loss.SigmoidBCELoss(from_sigmoid=True), [1, 0], [1, 0], [-0.5, 0.5]),
        (loss.LogisticLoss(), [inf, -inf], [1, -1], [0, 0]),
        (loss.HingeLoss(), [inf, -inf], [1, -1], [0, 0]),
        (loss.PoissonNLLLoss(), [-inf], [0], [0]),
        (loss.PoissonNLLLoss(from_logits=False), [0], [0], [1]),
    ],
    ids=lambda each: type(each).__name__,
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_certain_and_right_prediction_has_no_loss(criterion, pred, label, expected, dtype):
    labels = nd.array([label], dtype=dtype)
    losses, gradient = differentiated(lambda x: criterion(x, labels), [pred], dtype)
    close(losses, [0])
    close(gradient, [expected])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: nd.L2Normalization(x) * 1e-3,
        lambda x: nd.contrib.box_iou(x, x),
        lambda x: nd.moments(x)[1],
        lambda x: nd.prod(x, 1),
        lambda x: x**x,
        lambda x: np.std(x, 1),
        lambda x: loss.TripletLoss()(x, x, x),
        lambda x: loss.SDMLLoss()(x, x),
    ],
)
def test_other_functions_of_zeros(function, dtype):
    for each in differentiated(function, onp.zeros((2, 4)), dtype):
        assert not onp.isnan(each).any()
