"""Prints docs/operators.md: python generate_manual.py LIBRARY."""

import sys
from pathlib import Path

from registry import NAMESPACES, Record, names_in, read_operators

INTRODUCTION = """# Operators

Generated from the registry by `tools/lint --fix`. Each is a function in `tenure.nd` and
`tenure.sym`, and a name for `TnInvokeByName`, where `contrib.box_nms` is `_contrib_box_nms`.
Other names that begin with an underscore are left out; `TnOperatorDescribe` lists them too.
Of those, later releases keep the ones in [api/operators.txt](../api/operators.txt).
MXNet's tuning hints (`workspace`, `cudnn_tune`,
`cudnn_off`) are accepted and ignored."""


def escaped(text: str) -> str:
    return text.replace("*", r"\*").replace("|", r"\|")


def public_names(record: Record) -> list[str]:
    nested = [f"{module}.{name}" for module in NAMESPACES for name in names_in(module, record)]
    return names_in("op", record) + nested


def section(record: Record) -> str:
    public = public_names(record)
    inputs = ", ".join(record["inputs"]) + "..." * record["variadic"]
    lines = [f"## {public[0]}({inputs})", "", escaped(record["doc"])]
    if public[1:]:
        lines[-1] += " Also " + ", ".join(f"`{name}`" for name in public[1:]) + "."
    attributes = [attribute for attribute in record["attributes"] if attribute["type"] != "hint"]
    if attributes:
        lines += ["", "| Attribute | Type | Default | Meaning |", "| --- | --- | --- | --- |"]
    for attribute in attributes:
        kind = ", ".join(attribute.get("choices", [attribute["type"]]))
        default = attribute.get("default", "required")
        lines.append(
            f"| `{attribute['name']}` | {kind} | {default} | {escaped(attribute['doc'])} |"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    records = read_operators(Path(sys.argv[1]))
    sections = [section(record) for record in records if public_names(record)]
    print("\n\n".join([INTRODUCTION, *sorted(sections, key=str.lower)]))
