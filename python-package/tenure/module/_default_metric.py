"""The metric of a `fit` that was given none."""

from __future__ import annotations

import json
from typing import Any

from tenure import metric
from tenure.symbol import Symbol


class _Default(str):
    """It can be told from the same name when a program gives it."""


DEFAULT_METRIC = _Default("acc")


def metric_for(symbol: Symbol, given: Any) -> metric.EvalMetric:
    """Accuracy refuses what are no classes, so by default other heads get one that suits them."""
    if isinstance(given, _Default):
        operators = {node["op"] for node in json.loads(symbol.tojson())["nodes"]}
        if operators.isdisjoint({"SoftmaxOutput", "SVMOutput"}):
            if any(name.endswith("RegressionOutput") for name in operators):
                return metric.MSE()
            if operators & {"MakeLoss", "make_loss"}:
                return metric.Loss()
    return metric.create(given)
