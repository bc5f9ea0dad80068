"""What a new user gets wrong: each error names its cause, and nothing is changed or lost."""

import pytest

import tenure as mx
from tenure import autograd, gluon, nd
from tenure.base import StateError

READS = [nd.NDArray.asnumpy, nd.NDArray.wait_to_read, lambda _: nd.waitall()]


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("hybridize", [False, True])
def test_a_step_after_a_caught_kernel_error_changes_nothing(read, hybridize):
    net = gluon.nn.Dense(1, use_bias=False, in_units=1)
    net.initialize(mx.init.Zero())
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})

    def differentiate(row):
        with autograd.record():
            loss = net(nd.array([[1], [2]])[nd.array([row])])
        loss.backward()
        read(loss)

    differentiate(0)
    trainer.step(1)
    with pytest.raises(IndexError):
        differentiate(9)
    for refused in (trainer.step, trainer.update, lambda _: trainer.allreduce_grads()):
        with pytest.raises(StateError, match="skip this update"):
            refused(1)
    assert (net.weight.data().asscalar(), trainer.optimizer.num_update) == (-1, 1)
    differentiate(1)
    trainer.step(1)
    assert net.weight.data().asscalar() == -3


def test_a_modules_update_after_a_caught_kernel_error_changes_nothing():
    rows = mx.sym.take(mx.sym.var("w_weight", shape=(2, 1)), mx.sym.var("data"), mode="raise")
    module = mx.mod.Module(mx.sym.MakeLoss(rows), label_names=None)
    module.bind([("data", (1,))])
    module.init_params(mx.init.Zero())
    module.init_optimizer(optimizer_params={"learning_rate": 1})

    def differentiate(row):
        module.forward_backward(mx.io.DataBatch([nd.array([row])]))
        nd.waitall()

    differentiate(0)
    module.update()
    with pytest.raises(IndexError):
        differentiate(9)
    with pytest.raises(StateError, match="skip this update"):
        module.update()
    differentiate(1)
    module.update()
    assert module.get_params()[0]["w_weight"].asnumpy().tolist() == [[-1], [-1]]


def test_an_error_that_is_not_a_kernels_does_not_stop_a_step():
    net = gluon.nn.Dense(1, use_bias=False, in_units=1)
    net.initialize(mx.init.Zero())
    with mx.ResourceScope(), autograd.record():
        loss = net(nd.ones((1, 1)))
        loss.backward()
    with pytest.raises(mx.base.FreedError):
        loss.asnumpy()
    gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1}).step(1)
    assert net.weight.data().asscalar() == -1


def test_a_schedulers_rate_is_not_replaced_in_silence():
    schedule = mx.lr_scheduler.FactorScheduler(10, base_lr=0.5)
    assert mx.optimizer.SGD(lr_scheduler=schedule).learning_rate == 0.5
    with pytest.warns(UserWarning, match="0.001, replaces the scheduler's base_lr, 0.5"):
        assert mx.optimizer.Adam(0.001, lr_scheduler=schedule).learning_rate == 0.001
