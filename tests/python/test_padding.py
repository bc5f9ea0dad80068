"""No operator with lengths reads its padding, and a length that cannot be right is an error."""

import contextlib

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

import tenure as mx
from support import close
from tenure import autograd, gluon, nd
from tenure.base import ArgumentError, OutOfRangeError
from tenure.gluon import rnn

STEPS, BATCH, WIDTH = 5, 3, 4


def recurrent(mode):
    layer = {"rnn_relu": rnn.RNN, "lstm": rnn.LSTM, "gru": rnn.GRU}[mode](
        2, 2, bidirectional=True, input_size=WIDTH, use_sequence_length=True
    )

    def run(x, lengths):
        outputs, states = layer(x, layer.begin_state(BATCH), lengths)
        return [outputs, *states]

    return layer, run


def unrolled(cell):
    def run(x, lengths):
        outputs, states = cell.unroll(STEPS, x, None, "TNC", True, lengths)
        return [outputs, *states]

    return cell, run


def plain(function):
    return gluon.Block(), lambda x, lengths: [function(x, lengths)]


def softmax_over_time(x, lengths):
    each = nd.repeat(lengths.reshape(-1, 1), WIDTH, 1)
    return nd.softmax(x, each, axis=0, use_length=True)


def reversed_and_masked(x, lengths):
    return nd.SequenceMask(nd.SequenceReverse(x, lengths, True), lengths, True)


def aligned(x, lengths):
    return gluon.loss.CTCLoss("TNC")(x, nd.array([[0], [1], [2]]), lengths)


# Each gives a block with the parameters, and a function of (time, batch, width) and the lengths.
USERS = {
    "SequenceMask": lambda: plain(lambda x, n: nd.SequenceMask(x, n, True)),
    "SequenceLast": lambda: plain(lambda x, n: nd.SequenceLast(x, n, True)),
    "SequenceReverse": lambda: plain(reversed_and_masked),
    "softmax": lambda: plain(softmax_over_time),
    "CTCLoss": lambda: plain(aligned),
    "RNN": lambda: recurrent("rnn_relu"),
    "LSTM": lambda: recurrent("lstm"),
    "GRU": lambda: recurrent("gru"),
    "cell": lambda: unrolled(rnn.LSTMCell(2)),
    "residual": lambda: unrolled(rnn.ResidualCell(rnn.GRUCell(WIDTH))),
    "two ways": lambda: unrolled(rnn.BidirectionalCell(rnn.RNNCell(2), rnn.LSTMCell(2))),
}


def results_and_gradients(block, run, values, lengths):
    x = nd.array(values)
    x.attach_grad()
    with autograd.record():
        outputs = run(x, nd.array(lengths))
        total = nd.add_n(*(each.square().sum() for each in outputs))
    total.backward()
    gradients = [each.grad() for each in block.collect_params().values()]
    return [each.asnumpy() for each in (x.grad, *gradients, *outputs)]


@pytest.mark.parametrize("name", USERS)
def test_padding_changes_no_result_and_no_gradient(name):
    block, run = USERS[name]()
    block.initialize(mx.init.Uniform(0.5))
    rng = np.random.default_rng(0)
    values, lengths = rng.normal(size=(STEPS, BATCH, WIDTH)), [2, STEPS, 1]
    is_padding = np.arange(STEPS)[:, None] >= lengths
    expected = results_and_gradients(block, run, values, lengths)
    assert not expected[0][is_padding].any()
    assert all(np.isfinite(each).all() for each in expected)
    for filling in (nan, inf, -inf, 3e38):
        values[is_padding] = filling
        found = results_and_gradients(block, run, values, lengths)
        for actual, wanted in zip(found, expected, strict=True):
            assert_array_equal(actual, wanted)


@pytest.mark.parametrize("name", USERS)
@pytest.mark.parametrize("length", [STEPS + 1, -1, 1.5, nan])
def test_a_length_that_cannot_be_right(name, length):
    block, run = USERS[name]()
    block.initialize()
    with pytest.raises((ArgumentError, OutOfRangeError), match="length"):
        run(nd.ones((STEPS, BATCH, WIDTH)), nd.array([2, length, 1]))[0].asnumpy()
    with contextlib.suppress(ArgumentError, OutOfRangeError):
        nd.waitall()  # Each operator that took the lengths has an error of its own.


def test_empty_sequences():
    x, lengths = nd.full((STEPS, BATCH, WIDTH), nan), nd.zeros(BATCH)
    assert not softmax_over_time(x, lengths).asnumpy().any()
    with pytest.raises(OutOfRangeError, match="length 0"):
        nd.SequenceLast(x, lengths, True).asnumpy()
    layer, cell = rnn.GRU(2, use_sequence_length=True), rnn.GRUCell(2)
    layer.initialize()
    cell.initialize()
    first = nd.random.normal(shape=(1, BATCH, 2))
    for outputs, (last,) in (
        layer(x, [first], lengths),
        cell.unroll(STEPS, x, [first[0]], "TNC", True, lengths),
    ):
        assert not outputs.asnumpy().any()
        assert_array_equal(last.asnumpy().ravel(), first.asnumpy().ravel())


def test_softmax_within_lengths_has_no_stand_in_for_minus_infinity():
    scores = nd.array([[-3e38, -3e38, 0]])
    close(nd.softmax(scores, nd.array([2]), use_length=True), [[0.5, 0.5, 0]])


def ctc(labels, *more):
    """Of three steps with equal scores for two classes and the blank, and its gradient."""
    x = nd.zeros((len(labels), 3, 3))
    x.attach_grad()
    with autograd.record():
        losses = gluon.loss.CTCLoss()(
            x, *(None if each is None else nd.array(each) for each in (labels, *more))
        )
    losses.backward()
    return losses.asnumpy(), x.grad.asnumpy()


def test_labels_that_cannot_fit_have_an_infinite_loss():
    labels = [[0, 1, 0, 1], [0, 0, 1, -1], [0, 1, -1, -1], [0, -1, -1, -1], [0, 1, 0, -1]]
    losses, gradient = ctc(labels, [3, 3, 1, 0, 3])
    close(losses, [inf, inf, inf, inf, np.log(27)])
    assert not gradient[:4].any()
    assert gradient[4].all()


@pytest.mark.parametrize("labels", [[3, 0], [2, 0], [-2, 0], [0.5, 0], [nan, 0], [-1, 0]])
def test_ctc_refuses_a_wrong_label_unless_its_weight_is_0(labels):
    with pytest.raises((ArgumentError, OutOfRangeError), match="label"):
        ctc([labels, [0, 1]])
    losses, gradient = ctc([labels, [0, 1]], None, None, [0, 2])
    alone = ctc([[0, 1]])
    close(losses, [0, 2 * alone[0][0]])
    close(gradient, [0 * alone[1][0], 2 * alone[1][0]])


def test_ctc_does_not_read_labels_beyond_their_lengths():
    for found, expected in zip(ctc([[1, nan, 9]], None, [1]), ctc([[1]]), strict=True):
        assert_array_equal(found, expected)


def test_a_mask_keeps_all_the_digits_of_its_value():
    masked = nd.SequenceMask(nd.zeros((2, 1), dtype="int64"), nd.ones(1), True, 2**53 + 1)
    assert masked.asnumpy().tolist() == [[0], [2**53 + 1]]
