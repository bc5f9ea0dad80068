"""All that a block holds is trained, saved and seen by its graph, or is an error."""

import types

import numpy as np
import pytest

import tenure as mx
from support import close
from tenure import autograd, gluon, nd, sym
from tenure.gluon import nn


def dense(**options):
    layer = nn.Dense(1, in_units=1, use_bias=False, **options)
    layer.initialize(mx.init.One())
    return layer


def step(net, *trainers):
    with autograd.record():
        y = net(nd.ones((1, 1)))
    y.backward()
    for trainer in trainers:
        trainer.step(1)


@pytest.mark.parametrize(
    "hide",
    [
        lambda: [dense()],
        lambda: {"a": (dense(),)},
        lambda: {dense()},
        lambda: types.SimpleNamespace(head=dense()),
        lambda: [gluon.Parameter("loose", shape=1)],
    ],
)
def test_members_in_containers_are_an_error(tmp_path, hide):
    net = nn.Sequential()
    net.add(nn.Block())
    net.save_parameters(tmp_path / "net")
    net[0].layers = hide()
    for use in (net.save_parameters, net.load_parameters, lambda _: net.collect_params()):
        with pytest.raises(RuntimeError, match=r"Block\.layers holds a .* neither trained nor"):
            use(tmp_path / "net")


def test_containers_may_hold_members_and_what_has_no_parameters(tmp_path):
    class Stack(nn.Block):
        def __init__(self):
            super().__init__()
            self.first = dense()
            self.steps = [self.first, nn.Activation("relu")]
            self.scales = [self.params.get(f"scale{n}", shape=1) for n in range(2)]

    net, other = Stack(), Stack()
    net.collect_params(".*scale").initialize(mx.init.Constant(7))
    net.save_parameters(tmp_path / "net")
    assert set(nd.load(tmp_path / "net")) == {"first.weight", "scale0", "scale1"}
    other.load_parameters(tmp_path / "net")
    close(other.scales[1].data(), [7])


def test_a_layer_that_is_added_later_needs_a_trainer():
    net = nn.Sequential()
    net.add(nn.Sequential(), dense())
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5})
    step(net, trainer)
    net[0].add(dense(prefix="late_"))
    with pytest.raises(RuntimeError, match="'late_weight' was added to the network after"):
        step(net, trainer)
    close(net[1].weight.data(), [[0.5]])
    net[0][0].weight.grad_req = "null"
    step(net, trainer)
    net[0][0].weight.grad_req = "write"
    with pytest.raises(RuntimeError, match="late_weight"):
        step(net, trainer)
    step(net, trainer, gluon.Trainer(net[0].collect_params(), "sgd"))


def test_a_trainer_of_some_parameters_leaves_the_others_alone():
    net = nn.Sequential()
    net.add(dense(prefix="head_"))
    trainer = gluon.Trainer(net.collect_params("head"), "sgd", {"learning_rate": 0.5})
    net.add(dense(prefix="body_"))
    step(net, trainer)
    assert [layer.weight.data().asscalar() for layer in net] == [0.5, 1]


def test_two_parameters_of_one_name_are_never_merged(tmp_path):
    net = nn.HybridSequential()
    net.add(dense(prefix="same_"), dense(prefix="same_"))
    net[1].weight.set_data(nd.full((1, 1), 3))
    for use in (net.collect_params, lambda: net(sym.var("x"))):
        with pytest.raises(ValueError, match="two different parameters are named 'same_weight'"):
            use()
    net.hybridize()
    net(nd.ones((1, 1)))
    path, params = net.export(tmp_path / "net")
    close(gluon.SymbolBlock.imports(path, "data", params)(nd.ones((1, 1))), [[3]])


def test_a_child_never_takes_the_number_of_another():
    net = nn.Sequential()
    net.register_child(dense(), "1")
    net.add(dense())
    assert len(net) == 2


def test_a_shared_parameter_cannot_load_two_values(tmp_path):
    tied = nn.Sequential()
    tied.add(first := dense(), nn.Dense(1, use_bias=False, params=first.params))
    nd.save(tmp_path / "net", {"0.weight": nd.ones((1, 1)) * 2, "1.weight": nd.zeros((1, 1))})
    with pytest.raises(ValueError, match=r"shares '0\.weight' with another layer"):
        tied.load_parameters(tmp_path / "net")
    close(first.weight.data(), [[1]])


class Doubled(gluon.Parameter):
    def data(self, ctx=None):
        return super().data(ctx) * 2


class Scale(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.weight = Doubled("weight", shape=1)

    def hybrid_forward(self, F, x, weight):
        return x * weight


class PlainScale(Scale):
    hybrid_forward = nn.HybridBlock.hybrid_forward

    def forward(self, x):
        return x * self.weight.data()


@pytest.mark.parametrize("kind", [Scale, PlainScale])
@pytest.mark.parametrize("active", [False, True])
def test_a_parameter_that_overrides_data_keeps_its_stored_value(tmp_path, kind, active):
    net, x = kind(), nd.ones(1)
    net.initialize()
    net.hybridize(active)
    net.weight.set_data(nd.array([3]))
    close(net(x), [6])
    net.save_parameters(tmp_path / "net")
    close(nd.load(tmp_path / "net")["weight"], [3])
    net.weight.set_data(nd.array([5]))
    net.load_parameters(tmp_path / "net")
    net.reset_ctx(x.context)
    net.cast("float64")
    close(net(x.astype("float64")), [6])
    net.cast("float32")
    step(net, gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1}))
    close(net(x), [2])
    close(net(sym.var("x")).eval(x=x, weight=x * 4)[0], [8])
    if active:
        path, params = net.export(tmp_path / "net")
        close(gluon.SymbolBlock.imports(path, "data", params)(x), [2])


def test_a_deferred_parameter_may_override_data():
    class Normalized(gluon.Parameter):
        def data(self, ctx=None):
            return super().data(ctx) / super().data(ctx).sum()

    for active in (False, True):
        net = nn.Dense(1, use_bias=False)
        net.params._params.clear()
        net.weight = Normalized("weight", shape=(1, 0), allow_deferred_init=True)
        net.initialize(mx.init.One())
        net.hybridize(active)
        close(net(nd.ones((1, 4))), [[1]])


class Configured(nn.HybridBlock):
    offset = 0

    def __init__(self):
        super().__init__()
        self.rate, self.scales, self.table = 1, [{"a": 1}], np.ones(1)
        self.options = types.SimpleNamespace(gain=1)
        self.inner, self.log = nn.Block(), []
        self.inner.factor = 1

    def forward(self, x):
        self.log.append("traced")
        factor = self.rate * self.scales[0]["a"] * self.options.gain * self.inner.factor
        return x * factor * nd.array(self.table) + self.offset + getattr(self, "extra", 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda net: setattr(net, "rate", 2),
        lambda net: setattr(net, "offset", 1),
        lambda net: setattr(net, "extra", 1),
        lambda net: setattr(net.inner, "factor", 2),
        lambda net: setattr(net.options, "gain", 2),
        lambda net: net.scales[0].update(a=2),
        lambda net: net.table.fill(2),
    ],
)
def test_a_graph_follows_the_attributes_that_it_read(tmp_path, change):
    net, other, x = Configured(), Configured(), nd.ones(1)
    for block in (net, other):
        block.hybridize()
        close(block(x), [1])
        block.rate, block.unread = 1, 5
        close(block(x), [1])
        assert len(block.log) == 1
        change(block)
    close(net(x), [2])
    path, params = other.export(tmp_path / "net")
    close(gluon.SymbolBlock.imports(path, "data", params)(x), [2])


def test_a_graph_follows_a_parameter_that_is_cast_and_a_hook_that_is_added():
    net, calls = nn.HybridSequential(), []
    net.add(nn.Embedding(2, 1))
    net.initialize()
    net.hybridize()
    net(nd.ones(1))
    net[0].weight.cast("float64")
    assert net(nd.ones(1)).dtype == np.float64
    net[0].register_forward_pre_hook(lambda *_: calls.append(1))
    net(nd.ones(1))
    assert calls == [1]


def test_a_cell_is_traced_once_for_all_its_steps():
    cell = gluon.rnn.GRUCell(2, input_size=1)
    cell.initialize()
    cell.hybridize()
    plans = mx.memory.stats().cached_plans
    cell(nd.ones((1, 1)), cell.begin_state(1))
    (first,) = cell._calls
    cell.unroll(3, nd.ones((1, 3, 1)))
    assert (cell._calls, mx.memory.stats().cached_plans > plans) == ((first,), True)
