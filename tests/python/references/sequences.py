import itertools

import numpy as np

from references.basic import sigmoid, softmax
from references.tables import REFERENCES, reference


def each_sequence(function):
    def apply(x, lengths=None, use_sequence_length=False, axis=0, **options):
        rows = x.swapaxes(0, 1 - axis).copy()
        lengths = [rows.shape[1]] * len(rows) if lengths is None else lengths.astype(int)
        result = np.array([function(*pair, **options) for pair in zip(rows, lengths, strict=True)])
        return result.swapaxes(0, 1 - axis) if result.ndim == x.ndim else result

    return apply


REFERENCES.update(
    SequenceMask=each_sequence(lambda x, n, value=0: np.concatenate([x[:n], x[n:] * 0 + value])),
    SequenceLast=each_sequence(lambda x, n: x[n - 1]),
    SequenceReverse=each_sequence(lambda x, n: np.concatenate([x[:n][::-1], x[n:]])),
)


@reference("_ctc")
def ctc(logs, labels, steps=None, counts=None, blank_label="first", **_):
    """By trying every path."""
    blank, losses = 0 if blank_label == "first" else logs.shape[2] - 1, []
    for row, label in enumerate(labels.astype(int).tolist()):
        count = [*label, 0].index(0) if counts is None else int(counts[row])
        times = range(len(logs) if steps is None else int(steps[row]))
        total = sum(
            np.exp(logs[times, row, path].sum())
            for path in itertools.product(range(logs.shape[2]), repeat=len(times))
            if [each for each, _ in itertools.groupby(path) if each != blank] == label[:count]
        )
        losses.append(-np.log(total))
    return np.array(losses)


REFERENCES["CTCLoss"] = lambda x, *rest, **options: ctc(np.log(softmax(x)), *rest, **options)
REFERENCES["_weighted_ctc"] = lambda *inputs, **options: (
    REFERENCES["CTCLoss"](*inputs[:-1], **options) * inputs[-1].ravel()
)


def steps_of(gates, weight, bias, state, cell=None, mode="", backwards=False):
    """The state and the cell at each time."""
    history = []
    for given in gates[::-1] if backwards else gates:
        hidden = state @ weight.T + bias
        if mode == "lstm":
            admit, retain, candidate, show = np.split(given + hidden, 4, -1)
            cell = sigmoid(retain) * cell + sigmoid(admit) * np.tanh(candidate)
            state = sigmoid(show) * np.tanh(cell)
        elif mode == "gru":
            reset, update, _ = np.split(sigmoid(given + hidden), 3, -1)
            candidate = np.tanh(np.split(given, 3, -1)[2] + reset * np.split(hidden, 3, -1)[2])
            state = (1 - update) * candidate + update * state
        else:
            state = np.tanh(given + hidden) if mode == "rnn_tanh" else np.maximum(given + hidden, 0)
        history.append((state, state if cell is None else cell))
    return np.array(history[::-1] if backwards else history)


REFERENCES["_recurrence"] = lambda *inputs, **options: steps_of(*inputs, **options)[:, 0]


@reference("_recurrence_gradient")
def tanh_recurrence_gradient(gradient, _, weight, states, memories, gates, first, mode):
    carried, results = 0 * first, []
    for given, state in zip(gradient[::-1], states[::-1], strict=True):
        results.insert(0, (given + carried) * (1 - state**2))
        carried = results[0] @ weight
    return [np.array(results), np.zeros(0), carried, 0 * first]


@reference("RNN")
def network(x, packed, *states, state_size, num_layers, mode, bidirectional=False, **options):
    lengths = states[-1].astype(int) if "use_sequence_length" in options else [len(x)] * x.shape[1]
    states = states[: 2 if mode == "lstm" else 1]
    rows, sides = state_size * {"lstm": 4, "gru": 3}.get(mode, 1), 1 + bidirectional
    biases = packed[-2 * rows * num_layers * sides :].reshape(-1, 2, rows)
    final = np.zeros((2, *states[0].shape))
    for layer in range(num_layers):
        y = np.zeros((*x.shape[:2], sides, state_size))
        for side in range(sides):
            number = layer * sides + side
            entering, recurrent, packed = np.split(
                packed, rows * np.cumsum([x.shape[2], state_size])
            )
            for row, length in enumerate(lengths):
                gates = x[:length, row] @ entering.reshape(rows, -1).T + biases[number, 0]
                inputs = gates, recurrent.reshape(rows, -1), biases[number, 1]
                first = (state[number, row] for state in states)
                history = steps_of(*inputs, *first, mode=mode, backwards=side)
                y[:length, row, side], final[:, number, row] = history[:, 0], history[side - 1]
        x = y.reshape(*x.shape[:2], -1)
    return [x, *final[: len(states) if "state_outputs" in options else 0]]
