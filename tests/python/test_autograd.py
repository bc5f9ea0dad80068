import asyncio
import copy
import threading

import numpy as np
import pytest

import tenure as mx
from support import close
from tenure import autograd, nd


def leaf(values, request="write"):
    x = nd.array(values)
    x.attach_grad(request)
    return x


def modes():
    return autograd.is_recording(), autograd.is_training()


def test_modes_nest_and_are_restored():
    with autograd.record():
        assert modes() == (True, True)
        with autograd.pause():
            assert modes() == (False, False)
        with pytest.raises(KeyError), autograd.predict_mode():
            raise KeyError(modes())
        assert modes() == (True, True)
    assert modes() == (False, False)


def test_modes_belong_to_their_thread_and_task():
    seen = []

    async def watch(recording):
        with autograd.record() if recording else autograd.pause():
            await asyncio.sleep(0)
            seen.append(autograd.is_recording() == recording)

    async def both():
        await asyncio.gather(watch(True), watch(False))

    asyncio.run(both())
    with autograd.record():
        thread = threading.Thread(target=lambda: seen.append(not autograd.is_recording()))
        thread.start()
        thread.join()
    assert seen == [True] * 3


def test_head_gradients_and_several_heads():
    x = leaf([1, 2])
    with autograd.record():
        square, total = x * x, x.sum()
    autograd.backward([square, total, square], [nd.array([10, 100]), None, None])
    close(x.grad, [23, 405])
    with pytest.raises(ValueError, match="head gradient"):
        x.backward(nd.ones(3))


def test_the_graph_is_freed_unless_retained():
    x = leaf([3], "add")
    with autograd.record():
        y = x * x
    y.backward(retain_graph=True)
    y.backward()
    close(x.grad, [12])
    with pytest.raises(mx.TenureError, match="retain_graph"):
        y.backward()
    with autograd.record():  # As in MXNet, the old result is now a constant.
        z = y * x
    z.backward()
    close(x.grad, [21])


def test_paused_detached_and_null_arrays_get_no_gradient():
    x, frozen = leaf([2]), leaf([5], "null")
    with autograd.record():
        with autograd.pause():
            paused = x * x
        y = x * paused + x.detach() * 100 + nd.BlockGrad(x) + frozen
    y.backward()
    close(x.grad, [4])
    assert frozen.grad is None
    with autograd.record():
        y = x > 0
    y.backward()
    close(x.grad, [0])
    with pytest.raises(mx.TenureError, match="while recording"):
        (x * 2).backward()


def test_gradients_flow_through_views_indices_and_assignment():
    x = leaf([[1, 2], [3, 4]])
    with autograd.record():
        target = nd.zeros(3)
        target[1:] = x[0] * 10
        y = (
            x.reshape(-1)[1:3].sum()
            + x[[1, 1], [1, 1]].sum()
            + target.sum()
            + x.reshape(2, 2)[0, 0]
        )
    y.backward()
    close(x.grad, [[11, 11], [1, 2]])


def test_unsafe_writes_raise():
    x, w = leaf([1, 2]), nd.array([3, 4])
    with autograd.record():
        y = x * w
        for target in (x, y):
            with pytest.raises(mx.TenureError, match="in place"):
                target += 1
    x += 1  # No gradient reads it.
    y.backward(retain_graph=True)
    w[0] = 9
    with pytest.raises(mx.TenureError, match=r"broadcast_mul needs an array .* changed in place"):
        y.backward()
    close(x.grad, [3, 4])


def test_a_gradient_can_be_an_input_of_the_pass_that_overwrites_it():
    a, b = leaf([1]), leaf([1])
    b.grad[:] = 5
    with autograd.record():
        y = a * b.grad + b * 2
    y.backward(b.grad)
    close(a.grad, [25])
    close(b.grad, [10])


def test_gradients_do_not_share_memory():
    a, b, head = leaf([1]), leaf([1]), nd.array([7])
    with autograd.record():
        y = a + b
    y.backward(head)
    a.grad[:] = 0
    assert (b.grad.asscalar(), head.asscalar()) == (7, 7)


def test_mark_variables_writes_into_the_given_arrays():
    x, buffer = nd.array([1, 2]), nd.zeros((2, 2))
    autograd.mark_variables([x], [buffer[1]])
    with autograd.record():
        y = x * x
    y.backward()
    close(buffer, [[0, 0], [2, 4]])


def test_grad_returns_gradients_that_can_be_differentiated():
    x = leaf([0.5, 1])
    with autograd.record():
        inner = x * 2
        y = inner.tanh()
        slope, by_inner = autograd.grad(y, [x, inner], create_graph=True)
    close(x.grad, [0, 0])
    close(slope, 2 * by_inner)
    slope.backward()
    t = np.tanh([1, 2])
    close(x.grad, -8 * t * (1 - t * t))


def test_the_tape_keeps_only_what_gradients_read():
    x = leaf(np.ones(1000))
    nd.waitall()
    before = mx.memory.stats().live_bytes
    with autograd.record():
        y = x
        for _ in range(20):
            y = (y + 1) * 2
    nd.waitall()
    assert mx.memory.stats().live_bytes == before + 4000


def test_dropout_and_batch_norm_follow_the_training_mode():
    x, ones = nd.array([[1], [3]]), nd.ones(1)
    mean, variance = nd.zeros(1), nd.ones(1)
    close(nd.Dropout(x, 0.9), x)
    close(nd.BatchNorm(x, ones, ones * 0, mean, variance, eps=0), x)
    with autograd.train_mode():
        close(nd.BatchNorm(x, ones, ones * 0, mean, variance, eps=0), [[-1], [1]])
    close(mean, [0.2])


def test_a_recorded_write_into_a_view_raises():
    x, target = leaf([1, 2]), nd.zeros((2, 2))
    with autograd.record():
        for view in (target[0], target.reshape(-1)[:2]):
            with pytest.raises(mx.TenureError, match="would lose its gradient"):
                view[:] = x * 2
        target[1][0] = 5  # A constant has none to lose.
    close(target, [[0, 0], [5, 0]])


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_recorded_result_keeps_its_gradient(copier):
    x = nd.array([3])
    x.attach_grad()
    with autograd.record():
        y = copier(x * 2) * x
    y.backward()
    assert x.grad == 12
