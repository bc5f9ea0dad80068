"""Writes Python's operator functions and methods.

python generate_python.py LIBRARY api/operators.txt FOLDER
"""

import sys
import textwrap
from pathlib import Path

from registry import NAMESPACES, Record, names_in, names_of, read_operators
from released_operators import first_inputs, in_order, later_inputs, with_history

NAME = "name: str | None = None"
ANNOTATIONS = {
    "bool": "bool",
    "int": "int",
    "float": "float",
    "ints": "_Ints",
    "floats": "_Floats",
    "choice": "str",
    "dtype": "_DTypeLike",
    "device": "_Context",
    "hint": "object",
}
# The operators that are also methods. Those that return views are written by hand.
METHODS = """abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort
    broadcast_axes broadcast_like broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag
    exp expm1 fix flip floor log log10 log1p log2 log_softmax max mean min nanprod nansum norm
    one_hot ones_like pad pick prod radians rcbrt reciprocal relu repeat reshape_like rint round
    rsqrt shape_array sigmoid sign sin sinh size_array slice slice_axis slice_like softmax softmin
    sort space_to_depth split sqrt square sum swapaxes take tan tanh tile topk trunc zeros_like"""

# A hand-written module adds to these.
FILES = {"contrib": "_contrib"}

HEADER = '''"""{summary} Generated from the operator registry."""

from __future__ import annotations

import typing as _typing

{imports}

if _typing.TYPE_CHECKING:
    from tenure._dtypes import DTypeLike as _DTypeLike
    from tenure.base import _Floats, _Ints
    from tenure.context import Context as _Context
'''
OPERATOR_IMPORT = "from tenure._native import Operator as _Operator"
COMPOSE_IMPORT = "from tenure.symbol._compose import compose_call as _compose"
SYMBOLS_HEADER = "    from tenure.symbol.symbol import Symbol\n"
FUNCTIONS_HEADER = """    from tenure.ndarray.ndarray import NDArray

from tenure.context import current_context as _current_context
"""
METHODS_HEADER = """
_Self = _typing.TypeVar("_Self", bound="OperatorMethods")
"""
METHODS_CLASS = '''

class OperatorMethods:
    """The operators that can also be called as methods."""

    __slots__ = ()

    def _apply(
        self,
        op: _Operator,
        inputs: tuple[object, ...],
        values: tuple[object, ...] = (),
        name: str | None = None,
    ) -> _typing.Any:
        raise NotImplementedError
'''


def used_attributes(record: Record) -> list[Record]:
    return [attribute for attribute in record["attributes"] if attribute["type"] != "hint"]


def as_tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


def lookup(record: Record, name: str) -> str:
    keys = as_tuple([repr(attribute["name"]) for attribute in used_attributes(record)])
    optional = ", optional_inputs=True" * record["optional_inputs"]
    return f"_op_{name} = _Operator({name!r}, {keys}{optional})\n"


def passed(attribute: Record) -> str:
    """None would leave the attribute out."""
    name: str = attribute["name"]
    return f'"None" if {name} is None else {name}' if "takes_none" in attribute else name


def parameters(record: Record, array: str) -> dict[str, str]:
    """The declarations of the inputs and then the attributes, in MXNet's order, by their names."""
    declared = {}
    for position, name in enumerate(first_inputs(record)):
        optional = " | None = None" if position > 0 and record["optional_inputs"] else ""
        declared[name] = f"{'*' * record['variadic']}{name}: {array}{optional}"
    for attribute in record["attributes"]:
        name, default = attribute["name"], attribute.get("default")
        text = f"{name}: {ANNOTATIONS[attribute['type']]}" + " | None" * ("takes_none" in attribute)
        follows_a_default = any("=" in each for each in declared.values())
        if default is None and (record["variadic"] or not follows_a_default):
            declared[name] = text
        elif default in (None, "None"):  # A missing required one is reported by the runtime.
            declared[name] = f"{text} | None = None"
        else:
            quoted = attribute["type"] in ("choice", "dtype")
            declared[name] = f"{text} = {default!r}" if quoted else f"{text} = {default}"
    return declared | {name: f"{name}: {array} | None = None" for name in later_inputs(record)}


def docstring(record: Record, indent: str) -> str:
    lines = textwrap.wrap(record["doc"], 88)
    if record["attributes"]:
        lines += ["", "Args:"]
    for attribute in record["attributes"]:
        choices = f" One of: {', '.join(attribute['choices'])}." if "choices" in attribute else ""
        required = "" if "default" in attribute else " Required."
        entry = f"{attribute['name']}: {attribute['doc']}{choices}{required}"
        lines += textwrap.wrap(entry, 88, initial_indent="    ", subsequent_indent="        ")
    return textwrap.indent('"""' + "\n".join(lines) + '\n"""\n', indent)


def arguments(record: Record) -> tuple[str, str]:
    inputs = record["inputs"][0] if record["variadic"] else as_tuple(record["inputs"])
    if later := later_inputs(record):
        are_left_out = " and ".join(f"{name} is None" for name in later)
        inputs = f"{as_tuple(first_inputs(record))} if {are_left_out} else {inputs}"
    values = [passed(attribute) for attribute in used_attributes(record)]
    if not first_inputs(record):
        device = "_current_context() if ctx is None and out is None else ctx"
        values = [device if value == "ctx" else value for value in values]
    return inputs, as_tuple(values)


def function(record: Record, names: list[str]) -> str:
    single = record["single_output"]
    out = "NDArray | None" if single else "NDArray | _typing.Sequence[NDArray] | None"
    declared = in_order(record, parameters(record, "NDArray"), [f"out: {out} = None", NAME])
    inputs, values = arguments(record)
    returned = "NDArray" if single else "_typing.Any"
    return (
        f"\n\n{lookup(record, record['name'])}\n\n"
        f"def {names[0]}({', '.join(declared)}) -> {returned}:\n"
        + docstring(record, "    ")
        + f"    return _op_{record['name']}({inputs}, {values}, out)\n"
        + "".join(f"\n\n{alias} = {names[0]}\n" for alias in names[1:])
    )


def symbol_function(record: Record, names: list[str], prefix: str) -> str:
    """One for each name, because automatic node names come from the name that was called."""
    declared = {name: f"{name}: Symbol | None = None" for name in record["inputs"]}
    inputs = ", ".join(f"{name!r}: {name}" for name in record["inputs"]).join("{}")
    if record["variadic"]:
        (listed,) = record["inputs"]
        declared, inputs = {listed: f"*{listed}: Symbol"}, f"dict(enumerate({listed}))"
    attributes = record["attributes"]
    for each in attributes:
        default = each["default"] if "takes_none" in each else None
        declared[each["name"]] = f"{each['name']}: {ANNOTATIONS[each['type']]} | None = {default}"
    ordered = in_order(record, declared, [NAME, "attr: dict[str, str] | None = None"])
    values = ", ".join(f"{a['name']!r}: {passed(a)}" for a in attributes).join("{}")
    return "".join(
        f"\n\ndef {name}({', '.join(ordered)}, **kwargs: _typing.Any) -> Symbol:\n"
        + docstring(record, "    ")
        + f"    return _compose({prefix + name!r}, name, {inputs}, {values}, attr, kwargs)\n"
        for name in names
    )


def functions_module(records: list[Record], module: str, symbolic: bool) -> str:
    prefix = NAMESPACES.get(module, "")
    imports = COMPOSE_IMPORT if symbolic else OPERATOR_IMPORT
    text = HEADER.format(summary=f"The operators of `{module}`.", imports=imports)
    text += SYMBOLS_HEADER if symbolic else FUNCTIONS_HEADER
    exported = []
    for record in records:
        if names := names_in(module, record):
            text += symbol_function(record, names, prefix) if symbolic else function(record, names)
            exported += names
    return f"{text}\n\n__all__ = {sorted(exported)!r}\n"


def method(record: Record, name: str) -> str:
    declared = ["self: _Self", *in_order(record, parameters(record, "_Self"), [NAME])[1:]]
    inputs, values = arguments({**record, "inputs": ["self", *record["inputs"][1:]]})
    returned = "_Self" if record["single_output"] else "_typing.Any"
    return (
        f"\n    def {name}({', '.join(declared)}) -> {returned}:\n"
        + docstring(record, "        ")
        + f"        result: {returned} = self._apply(_op_{name}, {inputs}, {values}, name)\n"
        + "        return result\n"
    )


def methods_module(records: list[Record]) -> str:
    by_name = {name: record for record in records for name in names_of(record)}
    chosen = {name: by_name[name] for name in METHODS.split()}
    return (
        HEADER.format(summary="Operators as methods.", imports=OPERATOR_IMPORT)
        + METHODS_HEADER
        + "".join(lookup(record, name) for name, record in chosen.items())
        + METHODS_CLASS
        + "".join(method(record, name) for name, record in chosen.items())
    )


def main() -> None:
    library, listing, folder = map(Path, sys.argv[1:])
    records = with_history(read_operators(library), listing.read_text())
    modules = {
        f"{package}/{FILES.get(module, module)}.py": functions_module(records, module, symbolic)
        for package, symbolic in [("ndarray", False), ("symbol", True)]
        for module in ("op", "_internal", *NAMESPACES)
    }
    modules["_methods.py"] = methods_module(records)
    for name, text in modules.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


if __name__ == "__main__":
    main()
