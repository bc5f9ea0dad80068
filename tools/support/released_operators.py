"""Reads and writes api/operators.txt, which has a line for each operator that a release had.

    take _take (a; indices?; axis: int = 0; ...; mode: clip|wrap = clip) -> one

The line has the operator's names, its parameters in the order of its functions, and whether it has
one output or several. An input is a bare name: `*` marks a list of inputs, and `?` an input that
may be None. An attribute has a type or choices, and perhaps a default. What the operator gained
after its first release follows `...`, which stands for the parameters that every function has, such
as `out` and `name`. So those keep their positions too.
"""

import re
from dataclasses import dataclass

from registry import Record, names_of

COMMON = "..."


@dataclass(frozen=True)
class Parameter:
    name: str
    is_input: bool
    accepts: frozenset[str]  # The type or the choices of an attribute; the marks of an input.
    default: str | None
    is_later: bool


@dataclass(frozen=True)
class Signature:
    names: list[str]
    parameters: list[Parameter]
    outputs: str


def parse(line: str) -> Signature:
    head, _, outputs = line.rpartition(") -> ")
    names, _, listed = head.partition(" (")
    parameters, is_later = [], False
    for text in filter(None, listed.split("; ")):
        if text == COMMON:
            is_later = True
        elif found := re.fullmatch(r"(\w+): (\S+)(?: = (.*))?", text):
            accepts = frozenset(found[2].split("|"))
            parameters.append(Parameter(found[1], False, accepts, found[3], is_later))
        else:
            marks = frozenset(text) & {"*", "?"}
            parameters.append(Parameter(text.strip("*?"), True, marks, None, is_later))
    return Signature(names.split(), parameters, outputs)


def read_listing(listing: str) -> dict[str, Signature]:
    """Each signature, under each of the operator's names."""
    return {name: each for each in map(parse, listing.splitlines()) for name in each.names}


def with_history(records: list[Record], listing: str) -> list[Record]:
    """Adds `later` to each record: the parameters that it gained after its first release, in the
    order in which it gained them."""
    released, results = read_listing(listing), []
    for record in records:
        names = [*record["inputs"], *(each["name"] for each in record["attributes"])]
        later = []
        if old := next((released[name] for name in names_of(record) if name in released), None):
            known = [each.name for each in old.parameters]
            later = [each.name for each in old.parameters if each.is_later and each.name in names]
            later += [name for name in names if name not in known]
        results.append({**record, "later": later})
    return results


def first_inputs(record: Record) -> list[str]:
    return [name for name in record["inputs"] if name not in record["later"]]


def later_inputs(record: Record) -> list[str]:
    return [name for name in record["inputs"] if name in record["later"]]


def in_order(record: Record, declared: dict[str, str], common: list[str]) -> list[str]:
    """The declarations of a function's parameters, which `declared` has by their names."""
    first = [text for name, text in declared.items() if name not in record["later"]]
    return [*first, *common, *(declared[name] for name in record["later"] if name in declared)]


def line_of(record: Record) -> str:
    texts = {}
    for position, name in enumerate(record["inputs"]):
        is_optional = record["optional_inputs"] and (position > 0 or name in record["later"])
        texts[name] = "*" * record["variadic"] + name + "?" * is_optional
    for each in record["attributes"]:
        accepts = [*each.get("choices", [each["type"]]), *["None"] * ("takes_none" in each)]
        default = f" = {each['default']}" if "default" in each else ""
        texts[each["name"]] = f"{each['name']}: {'|'.join(accepts)}{default}"
    parameters = "; ".join(in_order(record, texts, [COMMON] * bool(record["later"])))
    outputs = "one" if record["single_output"] else "several"
    return f"{' '.join(names_of(record))} ({parameters}) -> {outputs}"
