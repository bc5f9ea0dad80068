"""Densities over their whole domain, and the gradients of draws."""

import numpy as onp
import pytest
from numpy import inf, nan
from scipy import stats

import tenure as mx
from support import close
from tenure import autograd, nd, np
from tenure.gluon import nn


def variables(*values):
    arrays = [nd.array(each) for each in values]
    for each in arrays:
        each.attach_grad()
    return arrays


@pytest.mark.parametrize(
    ("name", "parameters", "reference"),
    [
        ("uniform", (0, 2), stats.uniform(0, 2).pdf),
        ("uniform", (2, 0), stats.uniform(0, 2).pdf),
        ("exponential", (2,), stats.expon(scale=0.5).pdf),
        ("gamma", (3, 2), stats.gamma(3, scale=0.5).pdf),
        ("poisson", (2,), stats.poisson(2).pmf),
        ("negative_binomial", (3, 0.25), stats.nbinom(3, 0.25).pmf),
        ("generalized_negative_binomial", (2, 0.5), stats.nbinom(2, 0.5).pmf),
    ],
)
def test_a_density_is_0_outside_its_range(name, parameters, reference):
    density = getattr(nd, f"random_pdf_{name}")
    points = [[-inf, -3, -1, 1, 2, 3]]
    x, *arrays = variables(points, *([each] for each in parameters))
    with autograd.record():
        y = density(x, *arrays)
    y.backward()
    close(y, reference(points))
    close(x.grad[0, :3], [0, 0, 0])
    assert all(onp.isfinite(each.grad.asscalar()) for each in arrays)
    assert density(x, *arrays, is_log=True)[0, 1].asscalar() == -inf
    assert onp.isnan(density(nd.array([[nan]]), *arrays).asscalar())


@pytest.mark.parametrize("count", [1e3, 1e5, 1e7])
def test_densities_keep_their_digits_at_large_counts(count):
    x, mean = nd.array([[count]]), nd.array([count])
    poisson, gamma = nd.random_pdf_poisson(x, mean), nd.random_pdf_gamma(x, mean, nd.ones(1))
    assert poisson.asscalar() == pytest.approx(stats.poisson(count).pmf(count), 1e-5)
    assert gamma.asscalar() == pytest.approx(stats.gamma(count).pdf(count), 1e-5)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("name", ["normal", "uniform", "gamma", "negative_binomial"])
def test_differentiating_a_draw_from_arrays_is_an_error(name, hybridize):
    def gradient(function):
        block = nn.HybridLambda(lambda F, x: x + function(F, getattr(F.random, name), x))
        block.hybridize(hybridize)
        (x,) = variables([0.5])
        with autograd.record():
            y = block(x)
        y.backward()
        return x.grad

    with pytest.raises(NotImplementedError, match=r"has no gradient.*BlockGrad"):
        gradient(lambda F, draw, x: draw(x, x))
    close(gradient(lambda F, draw, x: F.BlockGrad(draw(x, x))), [1])
    close(gradient(lambda F, draw, x: draw(F.ones_like(x), F.zeros_like(x) + 0.5)), [1])
    close(gradient(lambda F, draw, x: getattr(F.random, f"{name}_like")(x)), [1])


@pytest.mark.parametrize(
    "draw",
    [
        np.random.gamma,
        np.random.chisquare,
        lambda x: np.random.gamma(2, x),
        lambda x: np.random.beta(x, 2),
    ],
)
def test_differentiating_a_gamma_draw_is_an_error(draw):
    x = np.ones(2)
    x.attach_grad()
    with autograd.record():
        lost, constant = x + draw(x), x + draw(x.detach())
    constant.backward()
    close(x.grad, [1, 1])
    with pytest.raises(NotImplementedError, match="has no gradient"):
        lost.backward()


def test_an_exponential_of_scale_0_is_0():
    close(nd.random.exponential(0, shape=3), [0, 0, 0])
    close(mx.sym.random.exponential(0, shape=3).eval()[0], [0, 0, 0])


def test_the_probability_of_a_class_is_its_share_of_the_weights():
    (weights,) = variables([1, 3])
    with autograd.record():
        classes, logarithms = nd.random.multinomial(weights, 20, get_prob=True)
    logarithms.backward()
    close(logarithms, onp.log([0.25, 0.75])[classes.asnumpy()])
    close(weights.grad, onp.bincount(classes.asnumpy(), minlength=2) / [1, 3] - 20 / 4)


@pytest.mark.parametrize("pvals", [[0.8, 0.8, 0.2], [0.2, 0.2, 0.2]])
def test_the_probabilities_of_trials_must_add_up_to_1(pvals):
    with pytest.raises(ValueError, match=r"must be from 0\.99 to 1\.01"):
        np.random.multinomial(10, pvals).asnumpy()
