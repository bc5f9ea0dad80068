"""No random number lies outside its range, in any type."""

import ast

import pytest

import tenure as mx
from support import run_python
from tenure import nd, np, npx

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 0), (0.7, 0.9), (1000, 1016), (1, -1)])
def test_uniform_numbers_never_reach_the_open_end(dtype, low, high):
    bounds = [nd.array([each], dtype="float64") for each in (low, high)]
    for draws in [
        nd.random.uniform(low, high, 20_000, dtype),
        np.random.uniform(low, high, 20_000, dtype),
        np.random.uniform(low, high, 20_000, out=np.zeros(20_000, dtype)),
        np.random.uniform(*bounds, 20_000, dtype),
        nd.random.uniform(*bounds, 20_000, dtype),
    ]:
        values = draws.astype("float64").asnumpy()
        shares = (values - low) / (high - low)
        assert 0 <= shares.min() < 0.25
        assert 0.5 < shares.max() <= 1
        assert high not in values


def test_uniform_numbers_in_the_narrowest_and_widest_ranges():
    low = np.full(1000, 2**24)
    for draws in (nd.random.uniform(2**24, 2**24 + 2, 1000), np.random.uniform(low, low + 2)):
        assert set(draws.asnumpy().tolist()) == {2**24}
    for dtype, reach in [("float32", 3e38), ("float64", 1.7e308)]:
        shares = nd.random.uniform(-reach, reach, 4000, dtype).asnumpy() / reach
        assert abs(shares).max() < 1
        assert abs(abs(shares).mean() - 0.5) < 0.03


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_gamma_numbers_are_positive(dtype):
    assert nd.random.gamma(0.01, 1, 2000, dtype).min() > 0


def test_beta_numbers_with_tiny_parameters_go_to_both_ends():
    draws = np.random.beta(0.001, 0.003, 4000).asnumpy()
    assert abs((draws > 0.99).mean() - 0.25) < 0.03
    assert abs((draws < 0.01).mean() - 0.75) < 0.03


def test_integers_fill_their_type():
    assert set(np.random.randint(-128, 128, 9000, "int8").tolist()) == set(range(-128, 128))


def test_a_class_with_no_probability_is_never_drawn():
    weights = nd.array([[0, 1e-45, 0, 1e-45, 0], [0, 0, 1, 0, 0]])
    draws = nd.random.multinomial(weights, 2000).asnumpy()
    assert [set(row) for row in draws.tolist()] == [{1, 3}, {2}]


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: nd.random.uniform(0, NAN), "must be finite"),
        (lambda: nd.random.uniform(0, 1e5, dtype="float16"), "must be finite in float16"),
        (lambda: nd.random.uniform(1.001, 1.002, dtype="bfloat16"), "has no value"),
        (lambda: nd.random.normal(NAN), "cannot hold"),
        (lambda: nd.random.normal(0, 1e5, dtype="float16"), "cannot hold"),
        (lambda: nd.random.normal(nd.ones(1), -nd.ones(1)), "a parameter is -1"),
        (lambda: nd.random.gamma(-1), "out of range"),
        (lambda: nd.random.poisson(1e5, dtype="float16"), "float16 cannot hold"),
        (lambda: nd.random.negative_binomial(2, 1.5), "out of range"),
        (lambda: nd.random.multinomial(nd.zeros(3)), "sum to 0"),
        (lambda: nd.random.multinomial(nd.array([1, INF])), "sum to inf"),
        (lambda: nd.random.multinomial(nd.array([1, -0.5])), "must not be negative"),
        (lambda: nd.random.multinomial(nd.array([1, NAN])), "or NaN"),
        (lambda: np.random.randint(300, dtype="uint8"), "cannot hold"),
        (lambda: np.random.exponential(-1), "scale is out of range"),
        (lambda: np.random.rayleigh(-np.ones(2)), "a parameter is -1"),
        (lambda: np.random.pareto(0), "a is out of range"),
        (lambda: np.random.beta(0, 1), "a is out of range"),
        (lambda: np.random.choice(3, 2, False, [0, 1, 0]), "fewer have a weight"),
        (lambda: npx.random.bernoulli(1.5), "prob is out of range"),
    ],
)
def test_invalid_parameters_are_errors(draw, cause):
    with pytest.raises(mx.TenureError, match=cause):
        draw().wait_to_read()


@pytest.mark.cpu
def test_a_child_of_fork_has_numbers_of_its_own_which_a_seed_repeats():
    result = run_python("""
        import os, warnings
        warnings.simplefilter("ignore")
        def draw():
            print(mx.nd.random.randint(0, 2**62, dtype="int64").asscalar(), flush=True)
        def draw_in_two_children_and_here():
            for _ in range(2):
                if os.fork() == 0:
                    draw()
                    os._exit(0)
                os.wait()
            draw()
        mx.nd.random.uniform().wait_to_read()
        draw_in_two_children_and_here()
        for _ in range(2):
            mx.random.seed(1)
            draw_in_two_children_and_here()
        mx.random.seed(1)
        draw()
    """)
    draws = [ast.literal_eval(line) for line in result.stdout.split()]
    assert len(set(draws[:6])) == 6, result.stderr
    assert draws[6:] == [*draws[3:6], draws[5]]
