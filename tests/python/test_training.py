"""Optimizers, initializers and the model zoo. The oracle tests compare them with MXNet's."""

import numpy as np
import pytest

import tenure as mx
from support import close
from tenure import autograd, gluon, nd
from tenure.gluon.model_zoo import vision

NAMES = sorted(set(mx.optimizer.Optimizer.opt_registry) - {"test"})


def descend(updater, weight, steps):
    for _ in range(steps):
        updater(0, weight - 3, weight)
    return weight


@pytest.mark.parametrize("name", NAMES)
def test_every_optimizer_descends_and_resumes(name):
    def make():
        return mx.optimizer.get_updater(mx.optimizer.create(name, learning_rate=0.1))

    first, second = make(), make()
    weight = descend(first, nd.ones(50), 10)
    assert abs(weight - 3).mean() < 2
    second.set_states(first.get_states(dump_optimizer=True))
    mx.random.seed(1)
    expected = descend(first, weight.copy(), 3)
    mx.random.seed(1)
    close(descend(second, weight, 3), expected)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"sgld"}))
def test_a_trainer_updates_together_as_an_updater_does_singly(name):
    def make():
        return mx.optimizer.create(name, learning_rate=0.1, wd=0.1, clip_gradient=2)

    params = [gluon.Parameter(f"p{n}", shape=(n + 20,), lr_mult=n + 1) for n in range(2)]
    for param in params:
        param.initialize(mx.init.Normal(1))
    copies = [param.data().copy() for param in params]
    trainer, updater = gluon.Trainer(params, make()), mx.optimizer.get_updater(make())
    updater.optimizer.set_lr_mult({1: 2})
    for _ in range(3):
        with autograd.record():
            loss = sum((param.data() ** 2).sum() for param in params)
        loss.backward()
        trainer.step(1)
        for index, weight in enumerate(copies):
            updater(index, 2 * weight, weight)
    for param, weight in zip(params, copies, strict=True):
        close(param.data(), weight)


def test_signum_decays_without_a_momentum_too():
    optimizer = mx.optimizer.Signum(learning_rate=1, momentum=0, wd_lh=0.5)
    close(descend(mx.optimizer.get_updater(optimizer), nd.array([2, 8]), 1), [2, 3])


def test_orthogonal_and_loaded_initializers():
    layer = gluon.nn.Dense(3, in_units=8, prefix="layer_")
    layer.initialize(mx.init.Orthogonal(2))
    weight = layer.weight.data()
    close(nd.dot(weight, weight.T), 4 * np.eye(3))
    load, arrays = mx.init.Load({"arg:w": weight}, mx.init.One()), nd.zeros((2, 3, 8))
    load("w", arrays[0])
    load(mx.init.InitDesc("other_weight"), arrays[1])
    close(arrays, nd.stack(weight, nd.ones((3, 8))))


def test_the_zoo_loads_weights_from_a_folder(tmp_path):
    net, x = vision.mobilenet0_25(), nd.random.normal(shape=(1, 3, 32, 32))
    net.initialize(mx.init.Xavier())
    expected = net(x)
    with pytest.raises(OSError, match=r"mobilenet0\.25"):
        vision.mobilenet0_25(pretrained=True, root=tmp_path)
    net.save_parameters(tmp_path / "mobilenet0.25-9f83e440.params")
    close(vision.get_model("mobilenet0.25", pretrained=True, root=tmp_path)(x), expected)
    with pytest.raises(ValueError, match="resnet18_v1"):
        vision.get_model("resnet19")
