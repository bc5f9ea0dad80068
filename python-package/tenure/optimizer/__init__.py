"""Optimizers. The built-in ones update all their parameters in one fused call."""

from tenure.optimizer._adaptive import (
    FTML,
    LAMB,
    AdaDelta,
    AdaGrad,
    Adam,
    Adamax,
    AdamW,
    Ftrl,
    Nadam,
    RMSProp,
)
from tenure.optimizer._descent import DCASGD, LARS, LBSGD, NAG, SGD, SGLD, Signum, ccSGD
from tenure.optimizer._updater import Updater, get_updater
from tenure.optimizer.optimizer import Optimizer, create, register
from tenure.optimizer.optimizer import _registry as _registry

__all__ = [
    "DCASGD",
    "FTML",
    "LAMB",
    "LARS",
    "LBSGD",
    "NAG",
    "SGD",
    "SGLD",
    "AdaDelta",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "Nadam",
    "Optimizer",
    "RMSProp",
    "Signum",
    "Updater",
    "ccSGD",
    "create",
    "get_updater",
    "register",
]
