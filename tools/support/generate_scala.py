"""Writes the JVM's operator methods from the registry.

python generate_scala.py LIBRARY api/jvm.txt FOLDER
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from registry import Record, names_of, read_operators

TYPES = {
    "bool": "Boolean",
    "int": "Int",
    "float": "Double",
    "ints": "Shape",
    "floats": "Array[Double]",
    "choice": "String",
    "dtype": "String",
    "device": "String",
    "hint": "Any",
}
RANDOM_PREFIX = "random_"
# MXNet's names for them under `random`.
RANDOM_PARAMETERS = {"loc": "mu", "scale": "sigma"}


@dataclass
class Parameter:
    key: str
    name: str
    type: str
    doc: str
    required: bool

    def declared(self) -> str:
        kind = self.type if self.required else f"Option[{self.type}] = None"
        return f"`{self.name}`: {kind}"


@dataclass
class Target:
    """A method to write. `released` has the lengths of its parameter lists in earlier releases."""

    name: str
    renames: dict[str, str]
    released: list[int]


def released_lengths(listing: str) -> dict[str, list[int]]:
    """For each "OBJECT.METHOD" of api/jvm.txt, in rising order."""
    lengths = defaultdict(set)
    for method, parameters in re.findall(r"^(\w+\.\w+)\(([^)]*)\)", listing, re.MULTILINE):
        lengths[method].add(parameters.count(": "))
    return {method: sorted(each) for method, each in lengths.items()}


def growing(target: Target, own: list[str], closing: list[str], result: str, body: str) -> str:
    """A typed method, whose parameters are the operator's `own` and those that close every list.

    Compiled callers know parameters and their defaults by position. So attributes that came after
    the first release go behind `closing`, and each released list stays as an overload.
    """
    first = target.released[0] - len(closing) if target.released else len(own)
    declared = [*own[:first], *closing, *own[first:]]
    forms = [f"  def `{target.name}`({', '.join(declared)}): {result} =\n    {body}"]
    for length in target.released:
        defaults = [each.partition(" = ")[2] for each in declared[length:]]
        if defaults and all(defaults):
            kept = [each.partition(" = ")[0] for each in declared[:length]]
            passed = ", ".join([*(each.partition(":")[0] for each in kept), *defaults])
            name = f"`{target.name}`"
            forms.append(f"  def {name}({', '.join(kept)}): {result} = this.{name}({passed})")
    return "\n".join(forms)


def attributes_of(record: Record, renames: dict[str, str]) -> list[Parameter]:
    parameters = []
    for each in record["attributes"]:
        key, doc = each["name"], each["doc"]
        if choices := each.get("choices"):
            doc += f" One of {', '.join(choices)}."
        if each.get("default", "None") != "None":
            doc += f" By default {each['default']}."
        name = renames.get(key, key)
        parameters.append(Parameter(key, name, TYPES[each["type"]], doc, "default" not in each))
    return parameters


def comment(record: Record, parameters: list[Parameter]) -> str:
    lines = [record["doc"], *(f"@param {each.name} {each.doc}" for each in parameters)]
    text = "\n    * ".join(line.replace("*/", "* /").replace("/*", "/ *") for line in lines)
    return f"  /** {text}\n    */"


def typed_parameters(parameters: list[Parameter]) -> tuple[list[str], list[str]]:
    """The declarations, and the pairs that pass them on. MXNet's num_args is a plain number."""
    declared = [
        "num_args: Int = -1" if each.key == "num_args" else each.declared() for each in parameters
    ]
    passed = [
        f'"{each.key}" -> '
        + ("Some(num_args).filter(_ >= 0)" if each.key == "num_args" else f"`{each.name}`")
        for each in parameters
    ]
    return declared, passed


def array_inputs(record: Record, with_default: bool) -> tuple[list[str], str]:
    names = [f"`{name}`" for name in record["inputs"]]
    if record["variadic"]:
        return [f"{names[0]}: Array[NDArray]"], f"{names[0]}.toIndexedSeq"
    declared = [f"{name}: NDArray" for name in names]
    if record["optional_inputs"] and with_default:
        declared[1:] = [f"{each} = null" for each in declared[1:]]
    return declared, f"List({', '.join(names)})"


def array_typed(record: Record, target: Target) -> str:
    parameters = attributes_of(record, target.renames)
    inputs, arrays = array_inputs(record, with_default=True)
    declared, passed = typed_parameters(parameters)
    body = f'Operation.typed("{record["name"]}", {arrays}, out.toList, List({", ".join(passed)}))'
    closing = ["out: Option[NDArray] = None"]
    method = growing(target, [*inputs, *declared], closing, "NDArrayFuncReturn", body)
    return f"{comment(record, parameters)}\n{method}"


def array_untyped(record: Record, target: Target) -> str:
    attributes = " ".join(each["name"] for each in record["attributes"])
    names = f'"{record["name"]}", "{" ".join(record["inputs"])}", "{attributes}"'
    return f"""{comment(record, [])}
  def `{target.name}`(kwargs: Map[String, Any] = null)(args: Any*): NDArrayFuncReturn =
    Operation.untyped({names})(kwargs, args)
  def `{target.name}`(args: Any*): NDArrayFuncReturn = Operation.untyped({names})(null, args)"""


def symbol_typed(record: Record, target: Target) -> str:
    parameters = attributes_of(record, target.renames)
    declared, passed = typed_parameters(parameters)
    names = record["inputs"]
    if record["variadic"]:
        inputs, positional = [f"`{names[0]}`: Array[Symbol]"], f"`{names[0]}`.toIndexedSeq"
    else:
        inputs, positional = [f"`{each}`: Option[Symbol] = None" for each in names], "Nil"
        passed += [f'"{each}" -> `{each}`' for each in names]
    pairs = ", ".join(passed)
    body = f'Symbol.general("{record["name"]}", name, attr, {positional}, List({pairs}))'
    closing = ["name: String = null", "attr: Map[String, String] = null"]
    method = growing(target, [*inputs, *declared], closing, "Symbol", body)
    return f"{comment(record, parameters)}\n{method}"


def symbol_untyped(record: Record, target: Target) -> str:
    return f"""{comment(record, [])}
  def `{target.name}`(name: String = null, attr: Map[String, String] = null)(args: Symbol*)(
      kwargs: Map[String, Any] = null
  ): Symbol = Symbol.general("{record["name"]}", name, attr, args, kwargs)"""


def java_arrays(record: Record, target: Target) -> str:
    required = [each for each in attributes_of(record, target.renames) if each.required]
    inputs, arrays = array_inputs(record, with_default=False)
    declared, passed = typed_parameters(required)
    pairs = f"List[(String, Any)]({', '.join(passed)})"
    call = f'Operation.typed("{record["name"]}", {arrays}, Nil, {pairs}'
    with_options = [*inputs, *declared, "options: java.util.Map[String, _]"]
    return f"""{comment(record, required)}
  def `{target.name}`({", ".join([*inputs, *declared])}): NDArrayFuncReturn = {call})
  def `{target.name}`({", ".join(with_options)}): NDArrayFuncReturn = {call} ++ options.asScala)"""


def java_symbols(record: Record, target: Target) -> str:
    if record["variadic"]:
        inputs, positional = "inputs: Array[Symbol], ", "inputs.toIndexedSeq"
    else:
        inputs, positional = "", "Nil"
    return f"""{comment(record, [])}
  def `{target.name}`(name: String, {inputs}arguments: java.util.Map[String, _]): Symbol =
    Symbol.general("{record["name"]}", name, null, {positional}, arguments.asScala)"""


Method = Callable[[Record, Target], str]
JAVA = "package javaapi\n\nimport scala.jdk.CollectionConverters._\n\n"
# For each file: its methods, and all that stands before its name.
FILES: dict[str, tuple[Method, str]] = {
    "NDArrayBase": (array_untyped, "private[tenure] abstract class"),
    "SymbolBase": (symbol_untyped, "private[tenure] abstract class"),
    "NDArrayAPI": (
        array_typed,
        "/** The operators on arrays. With `out`, they overwrite that. */\nobject",
    ),
    "SymbolAPI": (
        symbol_typed,
        "/** The operators on symbols. An input left out becomes a variable. */\nobject",
    ),
    "NDArrayRandomAPI": (array_typed, "/** Random arrays. */\nobject"),
    "SymbolRandomAPI": (symbol_typed, "/** Random symbols. */\nobject"),
    "Ops": (
        java_arrays,
        JAVA + "/** The operators on arrays. `options` has the optional attributes. */\nobject",
    ),
    "Symbols": (
        java_symbols,
        JAVA + "/** The operators on symbols. `arguments` has inputs and attributes. */\nobject",
    ),
}


def names_in_file(file: str, record: Record) -> Iterator[tuple[str, dict[str, str]]]:
    """The operator's methods there, each with the renaming of its attributes."""
    for name in names_of(record):
        if "Random" not in file and not name.startswith("_"):
            yield name, {}
        elif "Random" in file and name.startswith(RANDOM_PREFIX):
            yield name.removeprefix(RANDOM_PREFIX), RANDOM_PARAMETERS


def source_of(file: str, records: list[Record], released: dict[str, list[int]]) -> str:
    method, opening = FILES[file]
    body = "\n\n".join(
        method(record, Target(name, renames, released.get(f"{file}.{name}", [])))
        for record in records
        for name, renames in names_in_file(file, record)
    )
    header = "// Generated from the operator registry.\npackage tenure\n\n"
    return f"{header}{opening} {file} {{\n{body}\n}}\n"


def main() -> None:
    library, listing, folder = map(Path, sys.argv[1:])
    records, released = read_operators(library), released_lengths(listing.read_text())
    for file in FILES:
        (folder / f"{file}.scala").write_text(source_of(file, records, released))


if __name__ == "__main__":
    main()
