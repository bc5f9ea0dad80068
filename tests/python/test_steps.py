"""A step uses this batch's gradient, once, or raises."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenure as mx
from tenure import autograd, gluon, nd
from tenure.base import StateError

BAD = 9  # A row that the table lacks.


@pytest.fixture(autouse=True, params=["auto", "async", "inline"])
def engine(request, setting):
    setting("engine", request.param)


def rows(row):
    """Row r holds r + 1, which is then the gradient of a weight that multiplies it."""
    return nd.take(nd.array([[1], [2], [3]]), nd.array([row]), mode="raise")


def on_another_thread(function):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(function).result()


def catch(loss):
    with pytest.raises(IndexError):
        loss.asnumpy()


class Gluon:
    """One weight that starts at 0, under SGD at rate 1."""

    stale = UserWarning

    def __init__(self, grad_req="write", hybridize=False):
        self.net = gluon.nn.Dense(1, use_bias=False, in_units=1)
        self.net.initialize(mx.init.Zero())
        self.net.weight.grad_req = grad_req
        self.net.hybridize(hybridize)
        self.optimizer = mx.optimizer.SGD(learning_rate=1)
        self.trainer = gluon.Trainer(self.net.collect_params(), self.optimizer)

    def forward(self, row):
        with autograd.record():
            return self.net(rows(row))

    def differentiate(self, row):
        loss = self.forward(row)
        loss.backward()
        return loss

    def step(self):
        self.trainer.step(1)

    @property
    def grad(self):
        return self.net.weight.grad()

    @property
    def state(self):
        return self.net.weight.data().asscalar(), self.optimizer.num_update


class Hybridized(Gluon):
    def __init__(self, grad_req="write"):
        super().__init__(grad_req, hybridize=True)


class WithUpdater(Gluon):
    stale = StateError

    def __init__(self, grad_req="write"):
        super().__init__(grad_req)
        self.updater = mx.optimizer.get_updater(self.optimizer)

    def step(self):
        self.updater(0, self.grad, self.net.weight.data())


class WithOptimizer(Gluon):
    stale = StateError

    def step(self):
        self.optimizer.update(0, self.net.weight.data(), self.grad, None)


class WithStore(Gluon):
    stale = StateError

    def __init__(self, grad_req="write"):
        super().__init__(grad_req)
        self.store = mx.kv.create()
        self.store.init(0, self.net.weight.data())
        self.store.set_optimizer(self.optimizer)

    def step(self):
        self.store.push(0, self.grad)
        self.store.pull(0, self.net.weight.data())


class WithModule:
    stale = StateError

    def __init__(self, grad_req="write"):
        output = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="fc")
        self.module = mx.mod.Module(mx.sym.MakeLoss(output), label_names=None)
        self.module.bind([("data", (1, 1))], grad_req=grad_req)
        self.module.init_params(mx.init.Zero())
        self.module.init_optimizer(optimizer_params={"learning_rate": 1})

    def differentiate(self, row):
        self.module.forward_backward(mx.io.DataBatch([rows(row)]))
        return self.module.get_outputs()[0]

    def step(self):
        self.module.update()

    @property
    def state(self):
        weight = self.module.get_params()[0]["fc_weight"]
        return weight.asscalar(), self.module._optimizer.num_update


WITH_ARRAYS = [Gluon, Hybridized, WithUpdater, WithOptimizer, WithStore]
ALL = [*WITH_ARRAYS, WithModule]


def after_one_step(kind):
    job = kind()
    job.differentiate(0)
    job.step()
    return job


def refuses_and_goes_on(job, error):
    with pytest.raises(error):
        job.step()
    assert job.state == (-1, 1)
    job.differentiate(1)
    job.step()
    assert job.state == (-3, 2)


@pytest.mark.parametrize("kind", ALL)
def test_a_step_needs_a_backward_pass_of_its_own(kind):
    with pytest.raises(kind.stale, match="backward"):
        kind().step()
    refuses_and_goes_on(after_one_step(kind), kind.stale)


@pytest.mark.parametrize("kind", ALL)
def test_a_failure_that_another_thread_saw_stops_the_step(kind):
    job = after_one_step(kind)
    loss = job.differentiate(BAD)
    on_another_thread(lambda: catch(loss))
    refuses_and_goes_on(job, StateError)


@pytest.mark.parametrize("kind", ALL)
def test_a_step_raises_a_failure_that_nobody_saw(kind):
    job = after_one_step(kind)
    job.differentiate(BAD)
    with pytest.raises(IndexError, match="changed nothing"):
        job.step()
    refuses_and_goes_on(job, StateError)


@pytest.mark.parametrize("kind", ALL)
def test_a_failed_batch_with_no_step_costs_no_other(kind):
    job = kind()
    job.differentiate(BAD)
    for _ in range(3):
        job.differentiate(0)
        job.step()
    assert job.state == (-3, 3)
    with pytest.raises(IndexError):
        nd.waitall()


@pytest.mark.parametrize("kind", WITH_ARRAYS)
def test_a_backward_pass_after_the_error_gives_no_gradient(kind):
    job = after_one_step(kind)
    loss = job.forward(BAD)
    catch(loss)
    loss.backward()
    refuses_and_goes_on(job, StateError)


@pytest.mark.parametrize("head_gradient", [False, True])
def test_a_gradient_that_does_not_read_the_failed_value_fails_too(head_gradient):
    job = after_one_step(Gluon)
    with autograd.record():
        loss = job.net(rows(0)) + rows(BAD)
    given = nd.ones((1, 1))
    loss.backward(given if head_gradient else None)
    assert given.asscalar() == 1
    refuses_and_goes_on(job, IndexError)


def scale_in_place(grad):
    grad *= 0.5


def clip_and_assign(grad):
    grad[:] = grad.clip(-0.5, 0.5)


@pytest.mark.parametrize("kind", WITH_ARRAYS)
@pytest.mark.parametrize("edit", [scale_in_place, clip_and_assign])
def test_clipping_is_applied_but_mends_no_failure(kind, edit):
    job = after_one_step(kind)
    catch(job.differentiate(BAD))
    edit(job.grad)
    refuses_and_goes_on(job, StateError)
    job.differentiate(0)
    edit(job.grad)
    job.step()
    scale_in_place(job.grad)
    with pytest.raises(kind.stale):
        job.step()
    assert job.state == (-3.5, 3)


def subtract(weight, grad):
    weight -= 1 * grad


def assign_difference(weight, grad):
    weight[:] = weight - grad


def use_operator(weight, grad):
    nd.sgd_update(weight, grad, lr=1, out=weight)


@pytest.mark.parametrize("update", [subtract, assign_difference, use_operator])
def test_an_update_by_hand_applies_no_gradient_of_an_earlier_batch(update):
    job = after_one_step(Gluon)
    weight, loss = job.net.weight.data(), job.differentiate(BAD)
    on_another_thread(lambda: catch(loss))
    with pytest.raises(StateError, match=r"earlier batch.*index 9"):
        update(weight, job.grad)
    assert job.state[0] == -1
    job.differentiate(1)
    update(weight, job.grad)
    assert job.state[0] == -3


def test_zero_grad_is_no_backward_pass():
    job = after_one_step(Gluon)
    catch(job.differentiate(BAD))
    job.net.weight.zero_grad()
    refuses_and_goes_on(job, UserWarning)


def test_an_updater_takes_gradients_of_the_programs_own():
    job = after_one_step(WithUpdater)
    catch(job.differentiate(BAD))
    with pytest.raises(StateError, match="failed"):
        job.updater(0, job.grad * 2, job.net.weight.data())
    job.grad[:] = nd.array([[4]])
    job.step()
    constant, other = nd.ones((1, 1)), nd.zeros((1, 1))
    for _ in range(2):
        job.updater(0, constant, job.net.weight.data())
    job.updater(1, job.grad, other)
    assert (job.state, other.asscalar()) == ((-7, 4), -4)


def test_a_gradient_may_be_written_by_hand_in_parts():
    weight, updater = nd.zeros(2), mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=1))
    weight.attach_grad()
    for _ in range(2):
        weight.grad[0], weight.grad[1:] = 1, nd.array([2])
        updater(0, weight.grad, weight)
    assert weight.asnumpy().tolist() == [-2, -4]


def test_weights_that_are_set_again_no_longer_depend_on_a_failure():
    job, failed = after_one_step(Gluon), rows(BAD)
    catch(failed)
    job.net.weight.set_data(failed)
    job.net.weight.set_data(nd.array([[-1]]))
    with autograd.record():
        loss = job.net(rows(0)).square()
    loss.backward()
    job.step()
    assert job.state == (1, 2)


def test_a_shared_weight_is_listed_once():
    job = WithUpdater()
    job.differentiate(0)
    with pytest.raises(ValueError, match="twice"):
        job.updater([0, 1], [job.grad] * 2, [job.net.weight.data()] * 2)
    gluon.Trainer([job.net.weight] * 2, "sgd", {"learning_rate": 1}).step(1)
    assert job.state[0] == -1


def test_an_update_that_is_rejected_is_not_counted():
    updater = mx.optimizer.get_updater(mx.optimizer.Nadam())
    with pytest.raises(ValueError, match=r"^the optimizer's update: "):
        updater(0, nd.ones(3), nd.ones(2))
    assert (updater.optimizer.num_update, updater.optimizer.m_schedule) == (0, 1)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("seen", ["at once", "late", "never"])
def test_a_sum_of_gradients_leaves_out_only_the_failed_pass(kind, seen):
    job = kind("add")
    job.differentiate(0)
    job.differentiate(BAD)
    if seen == "at once":
        with pytest.raises(IndexError):
            nd.waitall()
        with pytest.raises(StateError):
            job.step()
    job.differentiate(2)
    if seen != "at once":
        with pytest.raises(IndexError):
            nd.waitall() if seen == "late" else job.step()
    job.step()
    assert job.state == (-4, 1)


def test_a_module_steps_only_once_for_each_forward_pass():
    job = WithModule()
    job.differentiate(0)
    job.step()
    job.module.backward()
    with pytest.raises(StateError, match="call forward again"):
        job.step()
    job.differentiate(1)
    job.step()
    assert job.state == (-3, 2)


def test_a_module_starts_each_sum_from_zero():
    job = WithModule("add")
    for _ in range(2):
        job.differentiate(0)
        job.differentiate(1)
        job.step()
    with pytest.raises(StateError):
        job.step()
    assert job.state == (-6, 2)


class Interrupted(autograd.Function):
    def forward(self, x):
        return x

    def backward(self, gradient):
        raise KeyError("interrupted")


@pytest.mark.parametrize("grad_req", ["write", "add"])
def test_a_pass_that_raises_half_way_gives_nothing(grad_req):
    first, second = Gluon(grad_req), Gluon(grad_req)
    with autograd.record():
        loss = second.net(Interrupted()(first.net(rows(0))) + 1)
    with pytest.raises(KeyError):
        loss.backward()
    second.trainer.step(1, ignore_stale_grad=True)
    second.differentiate(1)
    second.step()
    assert second.state == (-2, 1)


@pytest.mark.parametrize(("grad_req", "expected"), [("write", 0), ("add", -1)])
def test_a_skipped_batch_does_not_block_one_that_uses_other_parameters(grad_req, expected):
    rare, usual = Gluon(grad_req), Gluon()
    params = [rare.net.weight, usual.net.weight]
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": 1})
    rare.differentiate(0)
    catch(rare.differentiate(BAD))
    with pytest.raises(StateError):
        trainer.step(1, ignore_stale_grad=True)
    usual.differentiate(1)
    gluon.utils.clip_global_norm([usual.grad], 100)
    trainer.step(1, ignore_stale_grad=True)
    assert (rare.state[0], usual.state[0]) == (expected, -2)


def test_devices_are_summed_once_and_only_if_all_are_sound():
    devices = [mx.cpu(0), mx.cpu(1)]
    used, unused = (gluon.Parameter(name, shape=(1, 1)) for name in "ab")
    for param in used, unused:
        param.initialize(mx.init.Zero(), devices)
    trainer = gluon.Trainer([used, unused], "sgd", {"learning_rate": 1})

    def differentiate(*choices):
        for device, row in zip(devices, choices, strict=True):
            with autograd.record():
                loss = used.data(device) * rows(row).as_in_context(device)
            loss.backward()

    differentiate(BAD, 0)
    for error in IndexError, StateError:
        with pytest.raises(error):
            trainer.step(1, ignore_stale_grad=True)
    differentiate(0, 1)
    with pytest.raises(UserWarning, match="'b'"):
        trainer.step(1)
    trainer.allreduce_grads()
    for _ in range(2):
        trainer.step(1, ignore_stale_grad=True)
    assert [array.asscalar() for array in used.list_data()] == [-3, -3]


@pytest.mark.parametrize("hybridize", [False, True])
def test_skipping_failed_batches_equals_never_having_them(hybridize):
    def train(batches):
        mx.random.seed(1)
        net = gluon.nn.HybridSequential()
        net.add(gluon.nn.Dense(4, in_units=2), gluon.nn.BatchNorm(in_channels=4))
        net.initialize()
        net.hybridize(hybridize)
        trainer = gluon.Trainer(net.collect_params(), "adam")
        table = nd.arange(6).reshape((3, 2))
        for number, batch in enumerate(batches):
            x = nd.take(table, nd.array(batch), mode="raise")
            if BAD in batch and number % 2:
                catch(x)  # Its NaN then goes through the network with no error.
            with autograd.record():
                loss = net(x).exp()
            loss.backward()
            try:
                trainer.step(2)
            except mx.TenureError:
                assert BAD in batch
        return [param.data().asnumpy() for param in net.collect_params().values()]

    batches = np.random.default_rng(0).choice([0, 1, 2, BAD], (16, 2)).tolist()
    good = [batch for batch in batches if BAD not in batch]
    np.testing.assert_equal(train(batches), train(good))


def test_a_gradient_that_is_attached_by_hand_is_the_one_applied():
    job = Gluon()
    job.differentiate(2)
    job.net.weight.data().attach_grad("add")
    job.differentiate(0)
    job.differentiate(0)
    job.step()
    job.net.weight.data().attach_grad("null")
    job.step()
    assert job.state == (-2, 1)
