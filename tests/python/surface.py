"""A package's public names, and the lines of api/python.txt, each of which is a promise.

    pkg.module.name               It exists, and its module exports it.
    pkg.function(a, b=1, c=...)   It takes these calls. `...` is a default that is not promised.
    pkg.Class.make() static       It needs no instance.
    pkg.Class(a) : pkg.Base       It derives from its bases, and has the members that they list.
    pkg.alias = pkg.Class         The two are one class or module. Members are under the second.

Members are read from the source, since what Python adds to a class differs between its versions.
"""

import ast
import functools
import importlib
import inspect
import re
import sys
from collections import defaultdict
from inspect import Parameter
from pathlib import Path
from types import ModuleType

# Programs for MXNet call or override these.
ALSO_PUBLIC = """_alias _apply_weighting _barrier _children _collect_params_with_prefix _get_lr
    _get_lrs _get_wd _get_wds _index_update_count _init_beta _init_bias _init_default _init_gamma
    _init_one _init_weight _init_zero _optimizer _reg_params _reshape_like _set_attr _set_updater
    _update_count"""
# Users get these from other objects, so their constructors are not promised.
NOT_CONSTRUCTED = {"Executor"}
# How a class is printed, copied and stored is no part of the surface.
PLUMBING = re.compile(
    "__(slots|init|new|init_subclass|repr|str|(get|set|del)attr|(get|set)state|reduce)__"
)
# Python calls the other special methods, so their parameters have no names to keep.
CALLED_BY_NAME = ("__call__", "__dlpack__")
LINE = re.compile(r"(?P<name>[\w.]+)(?P<call>\(.*\)( static)?)?( : (?P<bases>.*)| = (?P<same>.*))?")
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def public_modules(package):
    """Those with no leading underscore in any part of their names."""
    folder = Path(package.__file__).parent
    paths = [path.relative_to(folder).with_suffix("") for path in folder.rglob("*.py")]
    names = [[part for part in path.parts if part != "__init__"] for path in paths]
    return [
        importlib.import_module(".".join([package.__name__, *name]))
        for name in sorted(names, key=lambda name: (len(name), name))
        if not any(part.startswith("_") for part in name)
    ]


def assigned(statement):
    """The names that a statement of a class defines."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return [node.id for node in stores(statement, ast.Name)]
    return []


def stores(tree, kind):
    return [n for n in ast.walk(tree) if isinstance(n, kind) and isinstance(n.ctx, ast.Store)]


@functools.cache
def statements(module):
    path = Path(module.__file__)
    return ast.parse(path.read_text(encoding="utf-8")).body if path.suffix == ".py" else []


@functools.cache
def written_members(cls):
    """What a class's body defines, and what its methods assign to `self`."""
    for node in statements(sys.modules[cls.__module__]):
        if isinstance(node, ast.ClassDef) and node.name == cls.__name__:
            attributes = stores(node, ast.Attribute)
            return {name for statement in node.body for name in assigned(statement)} | {
                each.attr for each in attributes if getattr(each.value, "id", "") == "self"
            }
    return {name for name in vars(cls) if not name.startswith("_")}


@functools.cache
def written_call(function, is_method):
    """Its parameters in brackets, with the defaults that are literals."""

    def plain(parameter):
        default = parameter.default
        is_promised = default is Parameter.empty or isinstance(default, int | float | str | tuple)
        return parameter.replace(
            annotation=Parameter.empty, default=default if is_promised else ...
        )

    parameters = [*inspect.signature(function).parameters.values()][is_method:]
    return str(inspect.Signature(map(plain, parameters))).replace("=Ellipsis", "=...")


def read_call(call):
    function = eval(f"lambda {call.removesuffix(' static')[1:-1]}: 0", {"inf": float("inf")})
    return inspect.signature(function).parameters


def takes_the_calls_of(old, new):
    """Whether every call that fits the written call `old` fits `new`, with the same meaning."""
    if old == new:
        return True
    if not new or (old.endswith(" static") and not new.endswith(" static")):
        return False
    before, now = read_call(old).values(), read_call(new)
    kinds = {each.kind for each in before}
    if not kinds & {*VARIADIC} <= {each.kind for each in now.values()}:
        return False
    by_position = [each for each in now.values() if each.kind in POSITIONAL]
    unmatched = {name for name, each in now.items() if each.kind not in VARIADIC}
    for position, was in enumerate(before):
        if was.kind in VARIADIC:
            if was.kind == Parameter.VAR_POSITIONAL and len(by_position) != position:
                return False
            continue
        if was.kind in POSITIONAL:
            found = by_position[position] if position < len(by_position) else None
        else:
            found = now.get(was.name)
        if found is None or not stands_for(was, found):
            return False
        unmatched.remove(found.name)
    return all(now[name].default is not Parameter.empty for name in unmatched)


def stands_for(old, new):
    keeps_its_name = new.name == old.name and new.kind not in (Parameter.POSITIONAL_ONLY, *VARIADIC)
    if not keeps_its_name and old.kind != Parameter.POSITIONAL_ONLY:
        return False
    if old.default is ...:
        return new.default is not Parameter.empty
    return old.default is Parameter.empty or repr(old.default) == repr(new.default)


class Surface:
    """All that a package offers today.

    Attributes:
        values: The modules and what they export, by each of their dotted names.
    """

    def __init__(self, package):
        self._prefix = f"{package.__name__}."
        modules = public_modules(package)
        self.values = {module.__name__: module for module in modules}
        for module in modules:
            for name in [*module.__all__, *sorted(vars(module).keys() & ALSO_PUBLIC.split())]:
                self.values[f"{module.__name__}.{name}"] = getattr(module, name)

    def is_ours(self, value):
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        return f"{home}.".startswith(self._prefix)

    def call_of(self, value, is_method=False):
        """Its written call, or "" if it is not a function or class of ours."""
        if isinstance(value, functools.partial):
            return written_call(value, False) if self.is_ours(value.func) else ""
        if isinstance(value, staticmethod | classmethod):
            call = self.call_of(value.__func__, isinstance(value, classmethod))
            return call and f"{call} static"
        if inspect.isclass(value):
            return "" if value.__name__ in NOT_CONSTRUCTED else self._constructor(value)
        is_function = inspect.isfunction(value) or inspect.ismethod(value)
        return written_call(value, is_method) if is_function and self.is_ours(value) else ""

    def _constructor(self, cls):
        for owner in filter(self.is_ours, cls.__mro__):
            for name in sorted({"__init__", "__new__"} & written_members(owner)):
                return written_call(getattr(owner, name), True)
            if "_fields" in vars(owner):
                return written_call(owner.__new__, True)
        return ""

    def members(self, cls):
        """The written call of each public member, inherited or not."""
        members = {}
        for owner in filter(self.is_ours, getattr(cls, "__mro__", ())):
            for name in written_members(owner) - members.keys():
                is_special = name.startswith("__") and not PLUMBING.fullmatch(name)
                if is_special and name not in CALLED_BY_NAME:
                    members[name] = ""
                elif is_special or not name.startswith("_") or name in ALSO_PUBLIC.split():
                    members[name] = self.call_of(inspect.getattr_static(cls, name, None), True)
        return members

    def broken(self, listed):
        """The listed promises that no longer hold."""
        lines = [LINE.fullmatch(line) for line in listed]
        members = functools.cache(self.members)
        broken = []
        for line in lines:
            owner, _, member = line["name"].rpartition(".")
            if line["name"] in self.values:
                is_kept = self._keeps(line)
            else:
                is_kept = keeps_member(members(self._class_named(owner)), member, line["call"])
            broken += [line[0]] * (not is_kept)
        for name, promised in inherited_members(lines).items():
            for member, call in promised.items():
                if not keeps_member(members(self._class_named(name)), member, call):
                    broken.append(f"{name}.{member}{call}")
        return broken

    def _class_named(self, name):
        return value if inspect.isclass(value := self.values.get(name)) else None

    def _keeps(self, line):
        value = self.values[line["name"]]
        if line["same"]:
            return value is self.values.get(line["same"])
        ancestors = getattr(value, "__mro__", ())
        builtins = {each.__name__ for each in ancestors if each.__module__ == "builtins"}
        derives = all(b in builtins or self._class_named(b) in ancestors for b in bases_in(line))
        return derives and (
            not line["call"] or takes_the_calls_of(line["call"], self.call_of(value))
        )

    def lines(self, is_kept):
        """The list of the names for which `is_kept(dotted name)` holds."""
        kept = {name: value for name, value in self.values.items() if is_kept(name)}
        first_names, lines = {}, []
        for name, value in kept.items():
            if not (self.is_ours(value) and isinstance(value, type | ModuleType)):
                lines.append(name + self.call_of(value))
            elif first_names.setdefault(value, name) != name:
                lines.append(f"{name} = {first_names[value]}")
            elif isinstance(value, ModuleType):
                lines.append(name)
        members = {}  # What each class promises, with what it inherits.
        for cls in sorted(filter(inspect.isclass, first_names), key=lambda cls: len(cls.__mro__)):
            above = [b for b in cls.__mro__[1:-1] if b in members or b.__module__ == "builtins"]
            bases = [a for a in above if not any(a in b.__mro__[1:] for b in above)]
            named = ", ".join(first_names.get(base, base.__name__) for base in bases)
            lines.append(first_names[cls] + self.call_of(cls) + f" : {named}" * bool(bases))
            members[cls] = merged([members.get(base, {}) for base in bases])
            names = [name for name, value in kept.items() if value is cls]
            for member, call in self.members(cls).items():
                is_listed = member in members[cls] or any(is_kept(f"{n}.{member}") for n in names)
                if is_listed and members[cls].get(member) != call:
                    members[cls][member] = call
                    lines.append(f"{first_names[cls]}.{member}{call}")
        return sorted(lines)


def keeps_member(members, name, call):
    return name in members and (not call or takes_the_calls_of(call, members[name]))


def bases_in(line):
    return line["bases"].split(", ") if line["bases"] else []


def merged(members_of_bases):
    """Of several bases, the first that has a member is the one that it is inherited from."""
    return {name: call for each in reversed(members_of_bases) for name, call in each.items()}


def inherited_members(lines):
    """For each listed class, the calls of the members that only its bases list."""
    bases, own = {line["name"]: bases_in(line) for line in lines}, defaultdict(dict)
    for line in lines:
        owner, _, member = line["name"].rpartition(".")
        own[owner][member] = line["call"] or ""

    def inherited(name):
        return merged([inherited(base) | own[base] for base in bases.get(name, [])])

    return {
        name: {member: call for member, call in inherited(name).items() if member not in own[name]}
        for name in bases
        if bases[name]
    }
