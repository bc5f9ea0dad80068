"""Freeing one array does not hide the leak of another."""

import pytest

from tenure import autograd, memory, nd


@pytest.mark.parametrize("freed", [(1000,), (2, 2), (1,)])
def test_freeing_another_array_makes_up_for_nothing(freed):
    arrays = [nd.ones(freed)]
    with pytest.raises(memory.LeakError, match=r"1 handles"), memory.leak_check():
        arrays[0] = nd.ones(4)
    arrays.clear()


def test_storage_that_the_tape_keeps_counts_too():
    x, larger = nd.ones(4), [nd.ones(1000), nd.ones(1)]
    x.attach_grad()
    with pytest.raises(memory.LeakError, match="tape"), memory.leak_check(), autograd.record():
        larger[:] = [x.exp().sum()]
    larger.clear()


def test_a_variable_may_get_its_next_value():
    total, dropped = nd.ones(4), nd.ones(9)
    with memory.leak_check():
        total = (total + 1).exp()
        del dropped
