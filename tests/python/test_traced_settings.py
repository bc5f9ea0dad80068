"""A hybridized block follows settings that its class or an object of the program's holds."""

from tenure import nd
from tenure.gluon import nn


class Settings:
    def __init__(self, **values):
        vars(self).update(values)


def scaling(factor_of, **attributes):
    """Returns a hybridized block, and a list that grows with each of its traces."""
    traces = []

    class Scaling(nn.HybridBlock):
        shared, schedule = 2, [2]

        def forward(self, x):
            traces.append(None)
            return x * factor_of(self)

    block = Scaling()
    for name, value in attributes.items():
        setattr(block, name, value)
    block.hybridize()
    return block, traces


def factor(block):
    return block(nd.ones(1)).asscalar()


def test_attributes_of_plain_objects():
    inner = Settings(scale=2)
    block, traces = scaling(lambda b: b.all[0].inner.scale, all=[Settings(inner=inner)])
    assert (factor(block), factor(block), len(traces)) == (2, 2, 1)
    inner.scale = 3
    assert (factor(block), factor(block), len(traces)) == (3, 3, 2)


def test_attributes_of_the_class():
    block, traces = scaling(lambda b: b.shared * b.schedule[0])
    assert (factor(block), factor(block), len(traces)) == (4, 4, 1)
    type(block).shared = 3
    assert factor(block) == 6
    type(block).schedule[0] = 5
    assert (factor(block), factor(block), len(traces)) == (15, 15, 3)


def test_an_object_that_forward_changes_hides_no_other_change():
    def counting(block):
        block.state["log"].calls += 1
        return block.state["scale"]

    block, traces = scaling(counting, state={"log": Settings(calls=0), "scale": 2})
    assert (factor(block), factor(block), len(traces)) == (2, 2, 1)
    block.state["scale"] = 3
    assert factor(block) == 3
