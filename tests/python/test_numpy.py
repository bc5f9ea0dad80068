import copy
import pickle

import numpy as onp
import pytest

import tenure as mx
from conftest import live
from numpy_cases import BEYOND_MXNET, CASES, evaluate, operands
from support import arrays_in_garbage, close, numeric_gradient, write_digits
from tenure import autograd, gluon, nd, np, npx
from tenure.gluon import nn, rnn

ALL = CASES + BEYOND_MXNET
READ_VALUES = ("m[m > 1]", "unique", "nonzero(b)", "bincount")
NO_DERIVATIVE = ("np.std(s)", 'm.astype("int32")')


@pytest.fixture
def numpy_mode():
    npx.set_np()
    yield
    npx.reset_np()


def ours(values):
    return {name: np.array(value) for name, value in values.items()}


@pytest.mark.parametrize("case", ALL)
def test_values_are_numpys(case):
    expected = evaluate(case, onp, operands())
    for actual, wanted in zip(evaluate(case, np, ours(operands())), expected, strict=True):
        assert type(actual) is np.ndarray
        assert actual.dtype.kind == onp.asarray(wanted).dtype.kind
        assert actual.dtype != "float64"
        close(actual.asnumpy().astype(float), onp.asarray(wanted, float))


class Expression(gluon.HybridBlock):
    def __init__(self, case):
        super().__init__()
        self.case = case

    def hybrid_forward(self, F, arrays):
        return evaluate(self.case, F.np, arrays)


def total(results):
    terms = [(each * np.cos(np.arange(each.size)).reshape(each.shape)).sum() for each in results]
    return sum(terms)


@pytest.mark.parametrize("case", [case for case in ALL if case not in NO_DERIVATIVE])
def test_gradients_and_graphs(case):
    values = {k: v.astype(float) if v.dtype.kind == "f" else v for k, v in operands().items()}
    block = Expression(case)
    if "cholesky" in case or "eigvalsh" in case:  # They divide the gradient between two triangles.
        block.case = case.replace("(q)", "(q + q.T)")
    expected = block(ours(values))
    used = [name for name in "vmwtsq" if name in compile(case, "", "eval").co_names]
    numeric = {
        n: numeric_gradient(lambda: float(total(block(ours(values)))), values[n]) for n in used
    }
    for active in [False] if any(each in case for each in READ_VALUES) else [False, True]:
        block.hybridize(active)
        arrays = ours(values)
        for name in used:
            arrays[name].attach_grad()
        with autograd.record():
            results = block(arrays)
            loss = total(results) + sum(arrays[name].sum() * 0 for name in used)
        for actual, wanted in zip(results, expected, strict=True):
            assert (type(actual), actual.dtype) == (np.ndarray, wanted.dtype)
            close(actual.astype("float64"), wanted.astype("float64"))
        if used:
            loss.backward()
        for name in used:
            assert type(arrays[name].grad) is np.ndarray
            close(arrays[name].grad, numeric[name], 1e-4)


def test_default_types_and_promotion():
    floats, ints = np.array([1, 2]), np.array([1, 2], "int32")
    results = {
        "float32": [
            floats,
            np.arange(3),
            np.full(2, 1),
            ints / 2,
            ints * 0.5,
            ints + floats,
            ints.mean(),
            (ints > 1) * floats,
        ],
        "float16": [ints + floats.astype("float16")],
        "float64": [np.array(onp.ones(2)), floats + np.ones(2, "float64")],
        "int32": [ints * 2.0, ints.sum(), ints.astype("int8") + ints.astype("uint8")],
        "int64": [(ints > 1).sum(), (ints > 1) * 2, floats.argmax(), np.random.randint(3)],
        "bool": [ints > 0.5, (ints > 1) + (ints > 1), np.any(floats), np.array(True)],
    }
    for name, arrays in results.items():
        assert [str(array.dtype) for array in arrays] == [name] * len(arrays)


@pytest.mark.cpu
def test_scalars_act_as_numbers_and_print_like_numpys():
    x = np.array([[1.5, 2]])
    assert (x[0, 0].shape, x[0, 0].item(), f"{x.sum():.2f}", str(x[0, 1])) == (
        (),
        1.5,
        "3.50",
        "2.0",
    )
    assert ["a", "b"][x.argmax()] == "b"
    assert (repr(x), repr(x.argmax())) == ("array([[1.5, 2. ]])", "array(1, dtype=int64)")
    with pytest.raises(TypeError, match="rank 0 has no length"):
        len(x.sum())
    with pytest.raises(NotImplementedError, match=r"linalg\.svd is not supported"):
        np.linalg.svd(x)


def test_writing_in_place_and_through_views():
    x = np.zeros((2, 3))
    row, scalar = x[0], x[1, 1]
    row += np.arange(3, dtype="int32")
    scalar[()] = 7
    x[x == 0] = -1
    x[1, np.array([0, 2], "int64")] *= 2
    x[:, 0] = [4, 5]
    np.exp(np.zeros(()), out=x[0, 1])
    assert x.tolist() == [[4, 1, 2], [5, 7, -2]]
    for twin in (copy.deepcopy(x.sum()), pickle.loads(pickle.dumps(x.sum()))):
        assert (type(twin), twin.shape, twin.item()) == (np.ndarray, (), 17)


def test_the_two_styles_share_memory_and_gradients():
    x = nd.array([1, 2])
    x.attach_grad()
    with autograd.record():
        y = (x.as_np_ndarray() ** 2).sum()
    y.backward()
    assert (y.shape, y.as_nd_ndarray().sum().shape) == ((), (1,))
    close(x.as_np_ndarray().grad, [2, 4])


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda n: np.random.uniform(1, np.full(n, 3)), 2, 3**-0.5),
        (lambda n: np.random.normal(1, 2, n), 1, 2),
        (lambda n: np.random.randint(4, size=n), 1.5, 1.25**0.5),
        (lambda n: np.random.gamma(2, 3, n), 6, 18**0.5),
        (lambda n: np.random.beta(2, 2, n), 0.5, 0.05**0.5),
        (lambda n: np.random.chisquare(2, n), 2, 2),
        (lambda n: np.random.poisson(4, n), 4, 2),
        (lambda n: np.random.exponential(2, n), 2, 2),
        (lambda n: np.random.lognormal(0, 0.1, n), 1.005, 0.1008),
        (lambda n: np.random.rayleigh(1, n), 1.2533, 0.6551),
        (lambda n: np.random.weibull(2, n), 0.8862, 0.4633),
        (lambda n: np.random.pareto(30, n), 1 / 29, 0.0357),
        (lambda n: np.random.power(2, n), 2 / 3, 18**-0.5),
        (lambda n: np.random.gumbel(size=n), 0.5772, 1.2825),
        (lambda n: np.random.logistic(size=n), 0, 1.8138),
        (lambda n: np.random.choice(2, n, p=[0.2, 0.8]), 0.8, 0.4),
        (lambda n: np.random.multinomial(10, [0.2, 0.8], n)[:, 0], 2, 1.6**0.5),
        (lambda n: np.random.multivariate_normal([1, 2], [[4, 1], [1, 9]], n)[:, 1], 2, 3),
        (lambda n: npx.random.bernoulli(0.2, size=n), 0.2, 0.4),
    ],
)
def test_distributions(draw, mean, deviation):
    values = draw(20_000).asnumpy()
    assert values.shape == (20_000,)
    assert abs(values.mean() - mean) < 0.04 * deviation
    assert abs(values.std() / deviation - 1) < 0.05


def test_choices_without_replacement_and_shuffles():
    assert sorted(np.random.choice(5, 5, replace=False).tolist()) == [0, 1, 2, 3, 4]
    x = np.arange(50)
    np.random.shuffle(x)
    assert sorted(x.tolist()) == list(range(50)) != x.tolist()


class Attention(nn.Block):
    """Masked self-attention over a recurrent encoder, as in Dive into Deep Learning."""

    def __init__(self):
        super().__init__()
        self.embedding, self.encoder = nn.Embedding(5, 8), rnn.GRU(8)
        self.norm, self.out = nn.LayerNorm(), nn.Dense(5, flatten=False)

    def forward(self, tokens, lengths):
        x = self.embedding(tokens).swapaxes(0, 1)
        x, state = self.encoder(x, self.encoder.begin_state(x.shape[1], ctx=x.ctx))
        x = x.transpose(1, 0, 2)
        scores = npx.batch_dot(x, x, transpose_b=True).reshape(-1, x.shape[1])
        scores = npx.sequence_mask(scores, lengths.repeat(x.shape[1]), True, value=-1e6, axis=1)
        weights = npx.softmax(scores).reshape(len(x), x.shape[1], -1)
        assert type(state[0]) is np.ndarray
        return self.out(self.norm(x + npx.batch_dot(weights, x)))


def test_gluon_trains_with_numpy_arrays(numpy_mode, tmp_path):
    net, tokens, lengths = Attention(), np.random.randint(5, size=(6, 4)), np.full(6, 3)
    net.initialize(mx.init.Xavier())
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.05})
    loader = gluon.data.DataLoader(gluon.data.ArrayDataset(tokens, lengths), 6, num_workers=1)
    for _ in range(40):
        ((x, valid),) = loader
        valid = valid.as_in_ctx(x.ctx)
        with autograd.record():
            loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(x, valid), x).mean()
        loss.backward()
        gluon.utils.clip_global_norm([p.grad() for p in net.collect_params().values()], 1)
        trainer.step(1)
    assert (type(valid), loss.shape, type(net.out.weight.data())) == (np.ndarray, (), np.ndarray)
    metric = mx.metric.Accuracy(axis=2)
    metric.update(tokens, net(tokens, lengths))
    assert metric.get()[1] == 1
    net.save_parameters(tmp_path / "net.params")
    twin = Attention()
    twin.load_parameters(tmp_path / "net.params")
    close(twin(tokens, lengths), net(tokens, lengths))


@pytest.mark.cpu
def test_pictures_and_exported_graphs(numpy_mode, tmp_path):
    write_digits(tmp_path)
    transforms = gluon.data.vision.transforms
    digits = gluon.data.vision.MNIST(tmp_path, train=False)
    prepared = digits.transform_first(
        transforms.Compose([transforms.Resize(12), transforms.ToTensor()])
    )
    x, y = next(iter(gluon.data.DataLoader(prepared, 4)))
    assert {type(each) for each in (x, y, digits[0][0], prepared[0][0])} == {np.ndarray}
    net = nn.HybridSequential()
    net.add(nn.Conv2D(2, 3), nn.BatchNorm(), nn.MaxPool2D(), nn.Dense(3))
    net.add(nn.HybridLambda(lambda F, x: F.np.sum(F.npx.relu(x) + 1)))
    net.initialize()
    expected = net(x)
    net.hybridize()
    close(net(x), expected)
    imported = gluon.SymbolBlock.imports(
        *net.export(tmp_path / "net")[:1], "data", tmp_path / "net-0000.params"
    )
    close(imported(x), expected)


def test_the_switch_can_be_local():
    @mx.util.use_np
    class Layer(nn.Dense):
        pass

    layer = Layer(2, in_units=1)
    layer.initialize()
    assert (type(layer.weight.data()), mx.is_np_array()) == (np.ndarray, False)


@pytest.mark.parametrize("ending", ["finished", "unfinished", "exception"])
def test_a_trace_of_sorting_leaves_nothing(ending):
    class Sorting(gluon.HybridBlock):
        def forward(self, a, b):
            result = np.sort((a + b) * a[:, None], axis=None)
            if ending == "exception":
                raise KeyError
            return result if ending == "finished" else a

    baseline, block = live(), Sorting()
    block.hybridize()
    try:
        size = block(np.ones(3), np.ones((2, 1, 3))).size
    except KeyError:
        size = None
    del block
    assert size == {"finished": 18, "unfinished": 3, "exception": None}[ending]
    assert (live(), arrays_in_garbage()) == (baseline, [])


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_linspace_of_integers_rounds_down(dtype):
    for arguments in [(-3, 3, 5), (3, -4, 6), (-0.5, 9, 4, False), (-7, 0, 1), (0, 1, 0)]:
        actual = np.linspace(*arguments, dtype=dtype)
        assert actual.dtype == dtype
        assert actual.tolist() == onp.linspace(*arguments, dtype=dtype).tolist()
    with pytest.raises(ValueError, match="cannot hold"):
        np.linspace(-0.5, 9, 3, dtype="uint8")


@pytest.mark.parametrize("hybridized", [False, True])
def test_a_covariance_must_be_symmetric(hybridized):
    draw = gluon.nn.HybridLambda(lambda F, cov: np.random.multivariate_normal(np.zeros(2), cov))
    draw.hybridize(hybridized)
    assert draw(np.array([[1, 0.5], [0.500001, 1]])).asnumpy().shape == (2,)
    with pytest.raises(ValueError, match="range" if hybridized else "symmetric"):
        draw(np.array([[1, 0.9], [0, 1]])).asnumpy()
