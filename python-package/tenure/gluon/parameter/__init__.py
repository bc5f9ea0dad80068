"""A block's weights, and collections of them."""

from tenure.gluon.parameter._dict import ParameterDict
from tenure.gluon.parameter._parameter import Constant, DeferredInitializationError, Parameter

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict"]
