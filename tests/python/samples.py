"""The registry's sample calls."""

import ast

import numpy as np
import pytest

import tenure as mx
from registry import read_operators
from tenure import nd

RECORDS = read_operators("libtenure.so.1")  # By its soname, it is the one that has been loaded.


def parse(text):
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def symmetric(matrices):
    return (matrices + matrices.swapaxes(-1, -2)) / 2


def draw(spec, rng):
    values = rng.uniform(spec["low"], spec["high"], spec["shape"])
    if spec["definite"]:
        return symmetric(values) + 2 * values.shape[-1] * np.eye(values.shape[-1])
    return np.floor(values) if spec["whole"] else values


class Sample:
    def __init__(self, record, call):
        self.name, self.record, self.specs = record["name"], record, call["inputs"]
        self.attributes = {name: parse(text) for name, text in call["attributes"].items()}

    def values(self, seed=1):
        rng = np.random.default_rng(seed)
        return [draw(spec, rng) for spec in self.specs]

    def call(self, inputs, module=nd, **more):
        """The outputs as a list. Each call draws the same random numbers."""
        function = getattr(module._internal if self.name.startswith("_") else module, self.name)
        mx.random.seed(2)
        result = function(*inputs, **self.attributes, **more)
        return result if isinstance(result, list) else [result]


def samples(wanted=lambda record: True):
    return pytest.mark.parametrize(
        "sample",
        [
            pytest.param(Sample(record, call), id=f"{record['name']}-{number}")
            for record in filter(wanted, RECORDS)
            for number, call in enumerate(record["samples"])
        ],
    )
