"""Writes the JVM's operator methods from the registry.

python generate_scala.py LIBRARY api/operators.txt FOLDER
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from registry import Record, names_of, read_operators
from released_operators import first_inputs, in_order, later_inputs, with_history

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
    """A method to write, with the names that it gives to attributes in place of their own."""

    name: str
    renames: dict[str, str]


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


def typed_parameters(parameters: list[Parameter]) -> tuple[dict[str, str], list[str]]:
    """The declarations, and the pairs that pass them on. MXNet's num_args is a plain number."""
    declared = {
        each.key: "num_args: Int = -1" if each.key == "num_args" else each.declared()
        for each in parameters
    }
    passed = [
        f'"{each.key}" -> '
        + ("Some(num_args).filter(_ >= 0)" if each.key == "num_args" else f"`{each.name}`")
        for each in parameters
    ]
    return declared, passed


def array_inputs(
    record: Record, names: list[str], with_default: bool
) -> tuple[dict[str, str], str]:
    """The declarations of the inputs `names`, and the sequence that passes them on."""
    if record["variadic"]:
        return {names[0]: f"`{names[0]}`: Array[NDArray]"}, f"Operation.listed(`{names[0]}`)"
    declared = {name: f"`{name}`: NDArray" for name in names}
    if record["optional_inputs"] and with_default:
        for name in {*names[1:], *later_inputs(record)}:
            declared[name] += " = null"
    return declared, f"List({', '.join(f'`{name}`' for name in names)})"


def array_typed(record: Record, target: Target) -> str:
    parameters = attributes_of(record, target.renames)
    inputs, arrays = array_inputs(record, record["inputs"], with_default=True)
    declared, passed = typed_parameters(parameters)
    ordered = in_order(record, inputs | declared, ["out: Option[NDArray] = None"])
    return f"""{comment(record, parameters)}
  def `{target.name}`({", ".join(ordered)}): NDArrayFuncReturn =
    Operation.typed("{record["name"]}", {arrays}, out.toList, List({", ".join(passed)}))"""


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
        inputs = {names[0]: f"`{names[0]}`: Array[Symbol]"}
        positional = f"`{names[0]}`.toIndexedSeq"
    else:
        inputs, positional = {each: f"`{each}`: Option[Symbol] = None" for each in names}, "Nil"
        passed += [f'"{each}" -> `{each}`' for each in names]
    common = ["name: String = null", "attr: Map[String, String] = null"]
    return f"""{comment(record, parameters)}
  def `{target.name}`({", ".join(in_order(record, inputs | declared, common))}): Symbol =
    Symbol.general("{record["name"]}", name, attr, {positional}, List({", ".join(passed)}))"""


def symbol_untyped(record: Record, target: Target) -> str:
    return f"""{comment(record, [])}
  def `{target.name}`(name: String = null, attr: Map[String, String] = null)(args: Symbol*)(
      kwargs: Map[String, Any] = null
  ): Symbol = Symbol.general("{record["name"]}", name, attr, args, kwargs)"""


def java_arrays(record: Record, target: Target) -> str:
    """Java has no default arguments, so an input that an operator gains goes among its options."""
    required = [each for each in attributes_of(record, target.renames) if each.required]
    inputs, arrays = array_inputs(record, first_inputs(record), with_default=False)
    declared, passed = typed_parameters(required)
    pairs = f"List[(String, Any)]({', '.join(passed)})"
    all_arrays, options = arrays, "options.asScala"
    for name in later_inputs(record):
        all_arrays += f' :+ options.get("{name}").asInstanceOf[NDArray]'
        options += f'.filter(_._1 != "{name}")'
    plain = [*inputs.values(), *declared.values()]
    with_options = [*plain, "options: java.util.Map[String, _]"]
    return f"""{comment(record, required)}
  def `{target.name}`({", ".join(plain)}): NDArrayFuncReturn =
    Operation.typed("{record["name"]}", {arrays}, Nil, {pairs})
  def `{target.name}`({", ".join(with_options)}): NDArrayFuncReturn =
    Operation.typed("{record["name"]}", {all_arrays}, Nil, {pairs} ++ {options})"""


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


def source_of(file: str, records: list[Record]) -> str:
    method, opening = FILES[file]
    body = "\n\n".join(
        method(record, Target(name, renames))
        for record in records
        for name, renames in names_in_file(file, record)
    )
    header = "// Generated from the operator registry.\npackage tenure\n\n"
    return f"{header}{opening} {file} {{\n{body}\n}}\n"


def main() -> None:
    library, listing, folder = map(Path, sys.argv[1:])
    records = with_history(read_operators(library), listing.read_text())
    for file in FILES:
        (folder / f"{file}.scala").write_text(source_of(file, records))


if __name__ == "__main__":
    main()
