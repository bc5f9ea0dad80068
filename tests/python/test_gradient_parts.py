"""The gradient of an array that is read in many small parts."""

import numpy as np
import pytest

import tenure as mx
from tenure import autograd, gluon, nd

WIDTH = 64


def at(index):
    return nd.full(1, index)


READERS = {
    "row": lambda x, i: x[i],
    "range": lambda x, i: x[i : i + 2],
    "block": lambda x, i: x[i, 1:40:2],
    "column": lambda x, i: x.reshape((WIDTH, -1))[:, i],
    "slice_axis": lambda x, i: x.slice_axis(axis=0, begin=i, end=i + 1),
    "list": lambda x, i: x[at(i)],
    "take": lambda x, i: nd.take(x, at(i)),
    "pick": lambda x, i: nd.pick(x, nd.full(WIDTH, i), axis=0),
    "gather_nd": lambda x, i: nd.gather_nd(x, at(i).reshape((1, 1))),
}


class Loop(gluon.HybridBlock):
    def __init__(self, read, count):
        super().__init__()
        self.read, self.count = read, count

    def forward(self, x):
        return nd.add_n(*(self.read(x, i).square().sum() for i in range(self.count)))


def whole_gradients_made(read, count, hybridize):
    """How many kernels of a backward pass write an array as large as the input."""
    net, x = Loop(read, count), nd.ones((count, WIDTH))
    net.hybridize(hybridize)
    x.attach_grad()
    with autograd.record():
        loss = net(x)
    nd.waitall()
    mx.profiler.set_state("run")
    loss.backward()
    nd.waitall()
    mx.profiler.set_state("stop")
    rows = [line.split() for line in mx.profiler.dumps(reset=True).splitlines()]
    spreading = ("_slice_assign", "_take", "_pick", "_gather")
    return sum(int(row[1]) for row in rows if row and row[-1].startswith(spreading))


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("name", READERS)
def test_more_parts_need_no_more_whole_gradients(name, hybridize):
    for count in 8, 80:
        assert 1 <= whole_gradients_made(READERS[name], count, hybridize) <= 2


SHAPE = 6, 5, 4


def random_reader(rng):
    def span(size):
        return slice(*rng.integers(-size, size, 2).tolist(), int(rng.choice([1, 2, -1, -3])))

    axis = int(rng.integers(-3, 3))
    key = tuple([slice(None), int(rng.integers(n)), span(n)][rng.integers(3)] for n in SHAPE)
    picked = rng.integers(SHAPE[axis], size=np.delete(SHAPE, axis))
    taken, coordinates = rng.integers(-9, 9, 2), rng.integers(4, size=(rng.integers(1, 4), 2))
    mode, dtype = rng.choice(["clip", "wrap"]), rng.choice(["float32", "int32"])
    return [
        lambda x: x[key],
        lambda x: x.reshape((-1, 4))[key[0]],
        lambda x: nd.take(x, nd.array(taken, dtype=dtype), axis, mode),
        lambda x: nd.pick(x, nd.array(picked, dtype=dtype), axis),
        lambda x: nd.gather_nd(x, nd.array(coordinates, dtype=dtype)),
        lambda x: x.split(2, axis=0)[1][1],
        lambda x: x,
    ][rng.choice(7, p=[0.4, 0.1, 0.15, 0.15, 0.1, 0.05, 0.05])]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_any_mixture_of_parts_gives_the_sum_of_their_gradients(seed, hybridize):
    rng = np.random.default_rng(seed)
    readers = [random_reader(rng) for _ in range(40)]
    values = rng.integers(1, 9, SHAPE)
    # Read from the elements' own numbers, the parts show which elements they hold.
    numbers = nd.arange(values.size).reshape(SHAPE)
    chosen = np.concatenate([read(numbers).asnumpy().ravel() for read in readers]).astype(int)
    uses = np.bincount(chosen, minlength=values.size).reshape(SHAPE)

    net, x = Loop(lambda x, i: readers[i](x), len(readers)), nd.array(values)
    net.hybridize(hybridize)
    x.attach_grad()
    with autograd.record():
        loss = net(x)
        if not hybridize:
            (slope,) = autograd.grad(loss, x, create_graph=True)
    loss.backward(retain_graph=True)
    np.testing.assert_equal(x.grad.asnumpy(), 2 * values * uses)
    if not hybridize:
        slope.backward()
        np.testing.assert_equal(x.grad.asnumpy(), 2 * uses)
