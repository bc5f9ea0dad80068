"""Blocks. A block refers to its children and parameters, and nothing refers back to it."""

from tenure.gluon.block._hybrid import HybridBlock
from tenure.gluon.block._plain import Block
from tenure.gluon.block._symbolic import SymbolBlock

__all__ = ["Block", "HybridBlock", "SymbolBlock"]
