"""A setting that would train something else than the program meant is an error."""

import math

import numpy as np
import pytest

import tenure as mx
from support import close
from tenure import autograd, gluon, nd, sym
from tenure.base import ArgumentError, MismatchError, StateError
from tenure.lr_scheduler import FactorScheduler, MultiFactorScheduler
from test_continued_training import batches, classifier, differentiate, parameter
from test_ownership import PlainAdam


def module():
    return mx.mod.Module(classifier(sym.var("data")))


def buckets(_):
    return classifier(sym.var("data")), ["data"], ["softmax_label"]


@pytest.mark.parametrize("rate", [-0.1, math.nan, math.inf])
@pytest.mark.parametrize("kind", [mx.optimizer.SGD, mx.optimizer.Adam, PlainAdam])
def test_a_rate_that_cannot_be_right_is_refused_wherever_it_is_given(rate, kind):
    with pytest.raises(ArgumentError, match="learning rate cannot be"):
        kind(learning_rate=rate)
    with pytest.raises(ArgumentError, match="learning rate cannot be"):
        kind().set_learning_rate(rate)
    param = parameter()
    differentiate(param)
    with pytest.raises(ArgumentError, match="learning rate cannot be"):
        gluon.Trainer([param], kind(lr_scheduler=lambda _: rate)).step(1)
    assert float(param.data()) == 0


def test_a_rate_of_0_and_a_negative_multiplier_are_meant():
    param = parameter(lr_mult=-1)
    for options in {"learning_rate": 0}, {"lr_scheduler": lambda _: 0.3 - 0.1 * 3}, {}:
        differentiate(param)
        gluon.Trainer([param], "sgd", options).step(1)
    assert float(param.data()) == pytest.approx(0.01)


@pytest.mark.parametrize("size", [0, -2, math.nan, math.inf])
def test_a_batch_size_is_positive(size):
    param = parameter()
    trainer = gluon.Trainer([param], "sgd")
    differentiate(param)
    for call in trainer.step, trainer.update:
        with pytest.raises(ArgumentError, match="batch_size cannot be"):
            call(size)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("lr_mul", "lr_mult"),
        ("lr_multiplier", "lr_mult"),
        ("wdmult", "wd_mult"),
        ("grad_reg", "grad_req"),
        ("requires_grad", "grad_req"),
    ],
)
def test_a_misspelt_attribute_is_refused(name, meant):
    layer = gluon.nn.Dense(1)
    with pytest.raises(ArgumentError, match=f"use '{meant}'"):
        layer.collect_params().setattr(name, 0)
    with pytest.raises(ArgumentError, match=f"use '{meant}'"):
        setattr(layer.weight, name, 0)
    with pytest.raises(ArgumentError, match="call setattr"):
        setattr(layer.collect_params(), meant, 0)


@pytest.mark.parametrize("name", ["is_frozen", "grad_norm", "old_lr_mult", "grad_req_old"])
def test_a_parameter_takes_attributes_of_the_programs_own(name):
    layer = gluon.nn.Dense(1)
    layer.collect_params().setattr(name, 3)
    assert getattr(layer.bias, name) == 3


@pytest.mark.parametrize("setter", ["set_lr_mult", "set_wd_mult"])
@pytest.mark.parametrize(
    "table", [{"out_wieght": 0}, {"out_bias": 0, "out_weigth": 0}, {"head": 0}, {7: 0}]
)
def test_a_multiplier_for_no_parameter_is_refused(setter, table):
    params = [parameter("out_weight"), parameter("out_bias")]
    trainer = gluon.Trainer(params, "sgd")
    getattr(trainer.optimizer, setter)(table)
    differentiate(*params)
    for _ in range(2):
        with pytest.raises(ArgumentError, match=f"{setter} was given {[*table][-1]!r}"):
            trainer.step(1)
    optimizer = mx.optimizer.LARS(rescale_grad=0.5)
    getattr(optimizer, setter)(table)
    with pytest.raises(ArgumentError, match="no parameter's name"):
        module().fit(batches(), optimizer=optimizer, num_epoch=1)


def test_a_table_of_multipliers_may_serve_other_networks_too():
    optimizer, net = mx.optimizer.SGD(rescale_grad=0.5), module()
    optimizer.set_lr_mult({"out_weight": 0, "out2_weight": 0, "critic_gamma": 0})
    optimizer.set_wd_mult({"data": 0, "softmax_label": 0})
    net.fit(batches(), optimizer=optimizer, initializer=mx.init.Zero(), num_epoch=1)
    assert [bool(a.asnumpy().any()) for a in net.get_params()[0].values()] == [False, True]


def scheduled(step=1):
    return {"learning_rate": 0.5, "lr_scheduler": FactorScheduler(step, 0.5)}


def test_a_resumed_module_does_not_lose_its_schedule(tmp_path):
    first = module()
    first.fit(batches(), optimizer_params=scheduled(), num_epoch=1)
    first.save_checkpoint(tmp_path / "net", 1, save_optimizer_states=True)
    resumed = mx.mod.Module.load(tmp_path / "net", 1, load_optimizer_states=True)
    for forgetful in {}, {"optimizer_params": {"learning_rate": 0.5}}:
        with pytest.raises(MismatchError, match="saved with a FactorScheduler"):
            resumed.fit(batches(), num_epoch=1, **forgetful)
    for each in first, resumed:
        each.fit(batches(), optimizer_params=scheduled(), num_epoch=1)
    close(resumed.predict(batches()), first.predict(batches()), 0)

    for deliberate in {"learning_rate": 0.125}, {"learning_rate": 0.5, "lr_scheduler": None}:
        resumed = mx.mod.Module.load(tmp_path / "net", 1, load_optimizer_states=True)
        resumed.fit(batches(), optimizer_params=deliberate, num_epoch=1)
        assert resumed._optimizer.num_update == 4


@pytest.mark.parametrize(
    "make",
    [
        lambda n: {"optimizer_params": scheduled(n)},
        lambda n: {"optimizer_params": {"lr_scheduler": MultiFactorScheduler([n, 9], 0.5)}},
        lambda n: {"optimizer_params": {"lr_scheduler": lambda updates: 0.1 / (n + updates)}},
        lambda n: {"optimizer": mx.optimizer.Adam(rescale_grad=0.5, **scheduled(n))},
    ],
)
def test_a_second_fit_may_repeat_its_settings_in_new_objects(make):
    twice, once = module(), module()
    for _ in range(2):
        twice.fit(batches(), initializer=mx.init.Zero(), num_epoch=1, **make(1))
    once.fit(batches(), initializer=mx.init.Zero(), num_epoch=2, **make(1))
    close(twice.predict(batches()), once.predict(batches()), 0)
    with pytest.raises(StateError, match="initialized already"):
        twice.fit(batches(), num_epoch=1, **make(2))


def test_every_kind_of_module_needs_a_loss_unless_it_gives_gradients():
    class Renamed(mx.mod.Module):
        pass

    class WithGradients(mx.mod.Module):
        def backward(self, out_grads=None):
            super().backward(-nd.ones((2, 2)))

    scores = sym.FullyConnected(sym.var("data"), num_hidden=2, name="out")
    bucketed = mx.mod.BucketingModule(lambda _: (scores, ["data"], None), 1)
    for each in Renamed(scores, label_names=None), bucketed:
        with pytest.raises(ArgumentError, match="has no loss"):
            each.fit(batches(), num_epoch=1)
    own = WithGradients(scores, label_names=None)
    own.fit(batches(), num_epoch=1)
    close(own.get_params()[0]["out_bias"], [0.02, 0.02])


@pytest.mark.parametrize("with_states", [False, True])
def test_buckets_resume_from_a_checkpoint(tmp_path, with_states):
    options = {"optimizer": "adam" if with_states else "sgd", "num_epoch": 1}
    first = mx.mod.BucketingModule(buckets, 1)
    first.fit(batches(), **options)
    first.save_checkpoint(tmp_path / "net", 1, with_states)
    resumed = mx.mod.BucketingModule.load(tmp_path / "net", 1, buckets, 1, with_states)
    for each in first, resumed:
        each.fit(batches(), **options)
    close(resumed.predict(batches()), first.predict(batches()), 0)


@pytest.mark.parametrize("seed", range(4))
def test_sums_that_are_not_zeroed_count_once_on_any_number_of_devices(seed):
    def trained(devices):
        rng, param = np.random.default_rng(seed), gluon.Parameter("w", "add", 1)
        param.initialize(mx.init.Zero(), [mx.cpu(index) for index in range(devices)])
        trainer = gluon.Trainer([param], "sgd", {"learning_rate": 1})
        for _ in range(8):
            for place in rng.integers(6, size=2):  # Some devices then get no pass.
                with autograd.record():
                    loss = param.list_data()[place % devices] * rng.normal()
                loss.backward()
            if rng.integers(2):
                trainer.allreduce_grads()
                trainer.update(1)
            else:
                trainer.step(1)
            if rng.integers(4) == 0:
                param.zero_grad()
        return float(param.list_data()[-1])

    assert [trained(2), trained(3)] == pytest.approx([trained(1)] * 2, abs=1e-4)


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("kind", [gluon.loss.L1Loss, gluon.loss.SigmoidBCELoss])
def test_weights_that_fit_both_axes_are_refused_unless_known_to_be_the_columns(hybrid, kind):
    loss, weights = kind(), nd.array([1, 0, 0])
    loss.hybridize(hybrid)
    square, wide = ((nd.zeros((rows, 3)), nd.ones((rows, 3))) for rows in (3, 2))
    with pytest.raises(ArgumentError, match=r"reshape it to \(3, 1\) to weigh the samples"):
        loss(*square, weights)
    each = loss(*square)[0].asscalar()
    close(loss(*wide, weights), [each / 3] * 2)
    close(loss(*square, weights), [each / 3] * 3)
    close(loss(*square, weights.reshape(3, 1)), [each, 0, 0])


def test_weights_of_one_axis_only_are_not_ambiguous():
    zeros, ones, weights = nd.zeros((3, 3)), nd.ones((3, 3)), nd.array([1, 0, 0])
    close(gluon.loss.L1Loss(batch_axis=1)(zeros, ones, weights), [1, 0, 0])
    close(gluon.loss.SoftmaxCELoss()(zeros, nd.zeros(3), weights), [math.log(3), 0, 0])
    close(gluon.loss.SigmoidBCELoss()(zeros, ones, None, weights), [math.log(2) / 3] * 3)


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint8", "bool"])
@pytest.mark.parametrize("hybrid", [False, True])
def test_labels_may_be_integers(dtype, hybrid):
    pred, losses = nd.array([0.25, 0.5]), gluon.loss
    for kind in losses.L1Loss, losses.L2Loss, losses.HuberLoss, losses.SigmoidBCELoss:
        loss = kind()
        loss.hybridize(hybrid)
        close(loss(pred, nd.array([1, 0]).astype(dtype)), loss(pred, nd.array([1, 0])), 0)


def test_a_generators_mode_may_end_after_a_later_one_began():
    def paused():
        with autograd.pause(train_mode=True):
            yield

    generator = paused()
    next(generator)
    with autograd.record():
        generator.close()
        assert autograd.is_recording()
    assert not autograd.is_training()
    generator = paused()
    with autograd.record():
        next(generator)
    generator.close()
    assert (autograd.is_recording(), autograd.is_training()) == (False, False)
