"""A cycle that users' code closes through the tape is freed by Python's collector."""

import gc
import weakref

import pytest

import tenure as mx
from tenure import autograd, gluon, nd


class Scale(autograd.Function):
    def __init__(self, block):
        self.block = block

    def forward(self, x):
        return x * self.block.factor

    def backward(self, gradient):
        return gradient * self.block.factor


BLOCKS = weakref.WeakValueDictionary()


class ScaleOp(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * self.block.factor)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0] * self.block.factor)


@mx.operator.register("scale_by_block")
class ScaleProp(mx.operator.CustomOpProp):
    def __init__(self, block):
        super().__init__()
        self.block = BLOCKS[block]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        operator = ScaleOp()
        operator.block = self.block
        return operator


def by_function(block, x):
    return Scale(block)(x)


def by_operator(block, x):
    BLOCKS[block.name] = block
    return nd.Custom(x, op_type="scale_by_block", block=block.name)


class Remembering(gluon.Block):
    def __init__(self, scale):
        super().__init__()
        self.scale, self.factor = scale, nd.array([3])

    def forward(self, x):
        self.first = self.scale(self, x)
        self.rest = [self.first + 1, self.scale(self, self.first * 2)]
        return self.rest[1] + self.rest[0]


def run(scale):
    block, x = Remembering(scale), nd.ones(1)
    x.attach_grad()
    with autograd.record():
        return weakref.ref(block), x, block(x)


@pytest.mark.parametrize("scale", [by_function, by_operator])
def test_a_block_that_stores_its_own_operators_result_is_freed(scale):
    with mx.memory.leak_check():
        block = run(scale)[0]
        gc.collect()
    assert block() is None


@pytest.mark.parametrize("scale", [by_function, by_operator])
def test_it_lives_while_any_result_does(scale):
    block, x, result = run(scale)
    gc.collect()
    assert block() is not None
    result.backward(retain_graph=True)
    assert x.grad.asscalar() == 21
    del result
    gc.collect()
    assert block() is None


def test_it_lives_while_an_executor_needs_it():
    block = BLOCKS["kept"] = Remembering(None)
    symbol = mx.sym.Custom(mx.sym.var("x"), op_type="scale_by_block", block="kept")
    executor = symbol.simple_bind(mx.current_context(), x=(1,))
    executor.forward(is_train=True)
    del block
    gc.collect()
    executor.backward(nd.ones(1))
    assert executor.grad_dict["x"].asscalar() == 3
