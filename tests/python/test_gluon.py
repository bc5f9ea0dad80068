import copy
import pickle

import numpy as np
import pytest

import tenure as mx
from support import close, numeric_gradient
from tenure import autograd, gluon, nd
from tenure.gluon import nn


def small_net(**kwargs):
    net = nn.HybridSequential(**kwargs)
    with net.name_scope():
        net.add(nn.Conv2D(4, 3, activation="relu"), nn.BatchNorm(), nn.MaxPool2D(), nn.Dense(3))
    return net


def train_step(net, trainer, x, **options):
    with autograd.record():
        loss = net(x).square().sum()
    loss.backward()
    trainer.step(len(x), **options)


def test_names_follow_mxnet():
    with mx.name.NameManager():
        first, second = small_net(), nn.Dense(1)
    assert [block.name for block in first] == [
        f"hybridsequential0_{n}0" for n in ["conv", "batchnorm", "pool", "dense"]
    ]
    assert first[0].act.name == "hybridsequential0_conv0_relu"
    assert list(second.collect_params()) == ["dense0_weight", "dense0_bias"]
    assert list(first.collect_params(".*bias")) == [
        "hybridsequential0_conv0_bias",
        "hybridsequential0_dense0_bias",
    ]
    assert "(3): Dense(None -> 3, linear)" in repr(first)


@pytest.mark.parametrize(
    ("make", "shape", "result"),
    [
        (lambda: nn.Dense(5, flatten=False), (2, 3, 4), (2, 3, 5)),
        (lambda: nn.Conv1D(4, 3, groups=2, dilation=2), (2, 6, 9), (2, 4, 5)),
        (lambda: nn.Conv3D(2, 2, strides=2, use_bias=False), (1, 1, 4, 4, 4), (1, 2, 2, 2, 2)),
        (lambda: nn.Conv2DTranspose(3, 3, 2, 1, 1), (1, 2, 4, 5), (1, 3, 8, 10)),
        (lambda: nn.AvgPool2D(2, ceil_mode=True), (1, 2, 5, 4), (1, 2, 3, 2)),
        (lambda: nn.GlobalMaxPool1D(), (2, 3, 7), (2, 3, 1)),
        (lambda: nn.LayerNorm(), (2, 5), (2, 5)),
        (lambda: nn.PReLU(in_channels=3), (2, 3, 2), (2, 3, 2)),
    ],
)
def test_layers_infer_their_shapes_and_train(make, shape, result):
    layer, x = make(), nd.random.normal(shape=shape)
    layer.initialize()
    x.attach_grad()
    with autograd.record():
        y = layer(x)
        loss = y.square()
    loss.backward()
    assert y.shape == result
    assert all(param.grad().abs().sum() > 0 for param in layer.collect_params().values())


def test_parameters_say_why_they_have_no_data():
    layer = nn.Dense(2)
    with pytest.raises(RuntimeError, match="has not been initialized"):
        layer(nd.ones((1, 3)))
    layer.initialize()
    with pytest.raises(gluon.DeferredInitializationError, match="first forward pass"):
        layer.weight.data()
    layer(nd.ones((1, 3)))
    with pytest.raises(ValueError, match=r"weight must have shape \(2, 4\)"):
        layer(nd.ones((1, 4)))
    with pytest.warns(UserWarning, match="force_reinit"):
        layer.initialize()


def test_initializers():
    layer = nn.Dense(300, in_units=200)
    for init, deviation in [
        (None, 0.07 / 3**0.5),
        (mx.init.Normal(2), 2),
        ("xavier", 250**-0.5),
        (mx.init.MSRAPrelu("in", 0), 0.1),
    ]:
        layer.initialize(init, force_reinit=True)
        assert layer.weight.data().asnumpy().std() == pytest.approx(deviation, rel=0.02)
        assert not layer.bias.data().asnumpy().any()
    constant = gluon.Constant("c", [[1, 2]])
    constant.initialize()
    close(constant.data(), [[1, 2]])
    assert mx.init.create(mx.init.Xavier(magnitude=2).dumps()).magnitude == 2
    with pytest.raises(ValueError, match="no rule initializes 'other'"):
        mx.init.Uniform()("other", nd.zeros(2))


def test_shared_parameters_are_one():
    first = nn.Dense(2, in_units=2)
    net = nn.Sequential()
    net.add(first, nn.Dense(2, params=first.params))
    assert net[1].weight is first.weight
    assert len(net.collect_params()) == 2


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("uses", range(1, 17))
def test_reusing_a_layer_accumulates_its_gradient(uses, hybridize):
    layer, x = (
        nn.Dense(3, "tanh", dtype="float64", in_units=3),
        nd.random.normal(shape=(2, 3), dtype="float64"),
    )
    net = nn.HybridSequential()
    net.add(*[layer] * uses)
    net.initialize(mx.init.Normal(1))
    net.hybridize(hybridize)
    with autograd.record():
        y = net(x)
    y.backward()
    weight, gradient = layer.weight.data().asnumpy(), layer.weight.grad().asnumpy()

    def total():
        layer.weight.set_data(weight)
        return net(x).sum().asscalar()

    close(gradient, numeric_gradient(total, weight), 1e-6)


def test_saving_and_loading(tmp_path):
    net, x, path = small_net(prefix="net_"), nd.random.normal(shape=(2, 1, 6, 6)), tmp_path / "p"
    net.initialize()
    with autograd.record():
        net(x)
    for save, prefix in [
        (net.save_parameters, "other_"),
        (net.collect_params().save, "net_"),
        (lambda f: net.collect_params().save(f, "net_"), "other_"),
    ]:
        save(path)
        loaded = small_net(prefix=prefix)
        loaded.load_parameters(path)
        close(loaded(x), net(x), 0)
    for clone in [copy.deepcopy(net), pickle.loads(pickle.dumps(net))]:
        close(clone(x), net(x), 0)
        train_step(clone, gluon.Trainer(clone.collect_params(), "sgd"), x)
        assert (clone(x) != net(x)).max()


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    layer, path = nn.Dense(2, in_units=1), tmp_path / "p"
    layer.initialize("zeros")
    weight = nd.ones((2, 1))
    for saved, cause in [
        ({"weight": weight}, "lacks 'bias'"),
        ({"weight": weight, "bias": nd.ones(3)}, "shape"),
        ({"weight": weight, "bias": nd.ones(2, dtype="float64")}, "cast_dtype"),
        ({"weight": weight, "bias": nd.ones(2), "more": weight}, "ignore_extra"),
    ]:
        nd.save(path, saved)
        with pytest.raises(AssertionError, match=cause):
            layer.load_parameters(path)
        close(layer.weight.data(), [[0], [0]])


def test_stale_gradients_are_refused_or_skipped():
    used, unused, x = nn.Dense(1, in_units=2), nn.Dense(1, in_units=2), nd.ones((1, 2))
    params = used.collect_params()
    params.update(unused.collect_params())
    params.initialize("ones")
    trainer = gluon.Trainer(params, "sgd", {"wd": 0.5})
    with pytest.raises(UserWarning, match=unused.prefix):
        train_step(used, trainer, x)
    close(used.weight.data(), [[1, 1]])
    train_step(used, trainer, x, ignore_stale_grad=True)
    close(used.weight.data(), [[0.955, 0.955]])
    close(unused.weight.data(), [[1, 1]])


def test_multipliers_frozen_parameters_and_schedules():
    layer = nn.Dense(1, in_units=1, bias_initializer="ones")
    layer.initialize("ones")
    layer.weight.lr_mult, layer.bias.grad_req = 0.5, "null"
    trainer = gluon.Trainer(
        layer.collect_params(), "sgd", {"lr_scheduler": lambda count: 0.1 * count}
    )
    train_step(layer, trainer, nd.ones((1, 1)))
    close(layer.weight.data(), [[0.8]])
    close(layer.bias.data(), [1])


def test_half_precision_with_a_master_copy():
    layer = nn.Dense(1, use_bias=False, in_units=1)
    layer.initialize("ones")
    layer.cast("float16")
    trainer = gluon.Trainer(
        layer.collect_params(), "sgd", {"learning_rate": 5e-5, "multi_precision": True}
    )
    for _ in range(100):  # Each step is too small for float16 alone.
        train_step(layer, trainer, nd.ones((1, 1), dtype="float16"))
    close(layer.weight.data(), [[0.99]], 1e-3)


PRED, LABEL = np.array([[0.5, -2.0], [3.0, 0.25]]), np.array([[1.0, 0.0], [0.0, 1.0]])
LOGS = PRED - np.log(np.exp(PRED).sum(1, keepdims=True))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (gluon.loss.L2Loss, (PRED - LABEL) ** 2 / 2),
        (lambda: gluon.loss.L1Loss(weight=3), 3 * abs(PRED - LABEL)),
        (gluon.loss.HuberLoss, np.array([[0.125, 1.5], [2.5, 0.28125]])),
        (gluon.loss.SigmoidBCELoss, np.logaddexp(0, PRED) - PRED * LABEL),
        (
            lambda: gluon.loss.LogisticLoss(label_format="binary"),
            np.logaddexp(0, PRED) - PRED * LABEL,
        ),
        (lambda: gluon.loss.SoftmaxCELoss(sparse_label=False), -2 * LOGS * LABEL),
        (lambda: gluon.loss.KLDivLoss(from_logits=False), -2 * LOGS * LABEL),
    ],
)
def test_losses(make, expected):
    close(make()(nd.array(PRED), nd.array(LABEL)), expected.mean(1))
    close(make()(nd.array(PRED), nd.array(LABEL), nd.array([[2], [0]])), expected.mean(1) * [2, 0])


@pytest.mark.parametrize(
    ("make", "power"), [(gluon.loss.HingeLoss, 1), (gluon.loss.SquaredHingeLoss, 2)]
)
def test_hinge_losses(make, power):
    signs = 2 * LABEL - 1
    expected = (np.maximum(1 - PRED * signs, 0) ** power).mean(1)
    close(make()(nd.array(PRED), nd.array(signs)), expected)
    close(make()(nd.array(PRED), nd.array(signs), nd.array([[2], [0]])), expected * [2, 0])


def test_metrics():
    label, pred = nd.array([0, 2, 1]), nd.array([[0.7, 0.2, 0.1], [0.5, 0.1, 0.4], [0.5, 0.1, 0.4]])
    metric = mx.metric.create(["acc", "ce", mx.metric.TopKAccuracy(2), lambda a, b: (4, 2)])
    assert np.isnan(metric.get()[1]).all()
    metric.update([label], [pred])
    close(metric.get()[1], [1 / 3, -np.log([0.7, 0.4, 0.1]).mean(), 2 / 3, 2])
    errors = mx.metric.create(["mae", "mse", "rmse"])
    errors.update(nd.array([0, 0]), nd.array([[3], [-4]]))
    close(errors.get()[1], [3.5, 12.5, 12.5**0.5])


def test_clip_global_norm():
    arrays = [nd.array([3]), nd.array([[4]])]
    assert gluon.utils.clip_global_norm(arrays, 1) == 5
    close(arrays[0], [0.6])


def test_adam_keeps_small_moments_of_half_precision_weights():
    weight, update = nd.zeros(1, dtype="float16"), mx.optimizer.get_updater(mx.optimizer.Adam())
    for _ in range(50):
        update(0, nd.full(1, 1e-3, dtype="float16"), weight)
    close(weight, [-0.05], 1e-3)
