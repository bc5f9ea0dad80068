"""Prints those of the dotted names on the standard input that MXNet has too. Run by its Python."""

import contextlib
import dis
import functools
import importlib
import inspect
import sys

import mxnet


@functools.cache
def find(path):
    """The module, class or function, or None."""
    parent, _, name = path.rpartition(".")
    if not parent:
        return mxnet
    if inspect.ismodule(owner := find(parent)):
        with contextlib.suppress(ImportError):
            return importlib.import_module(f"{owner.__name__}.{name}")
    return getattr(owner, name, None)


@functools.cache
def instance_attributes(cls):
    methods = [
        each for base in cls.__mro__ for each in vars(base).values() if inspect.isfunction(each)
    ]
    steps = [step for method in methods for step in dis.get_instructions(method)]
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}


def exists(path):
    parent, _, name = path.rpartition(".")
    if parent and inspect.isclass(owner := find(parent)):
        return hasattr(owner, name) or name in instance_attributes(owner)
    return find(path) is not None or hasattr(find(parent), name)


if __name__ == "__main__":
    print("\n".join(filter(exists, sys.stdin.read().split())))
