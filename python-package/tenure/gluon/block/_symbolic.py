"""A block made from a symbol."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tenure import _native, model
from tenure import symbol as sym
from tenure._nesting import leaves
from tenure._scope import _unscoped
from tenure._sizes import plain
from tenure.base import ArgumentError, _Path
from tenure.gluon.block._hybrid import HybridBlock
from tenure.gluon.block._tracing import guards_of_unused
from tenure.gluon.parameter._dict import ParameterDict, _read_named
from tenure.gluon.parameter._parameter import Contexts
from tenure.ndarray import NDArray
from tenure.symbol import Symbol


class SymbolBlock(HybridBlock):
    """Runs a symbol, always as a compiled graph.

    Every variable becomes a parameter, but for `inputs` and the labels of loss heads.

    Args:
        outputs: A symbol, or a list of them.
        inputs: The variable, or the list of them, that the block's arguments stand for.
        params: Parameters to share, by their full names.
    """

    def __init__(
        self,
        outputs: Symbol | Sequence[Symbol],
        inputs: Symbol | Sequence[Symbol],
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix="")
        self._scope.prefix, self._scope.params = "", ParameterDict("", params)
        self._active = True
        self._symbol = sym.Group(leaves(outputs))
        self._input_names = [_variable_name(each) for group in leaves(inputs) for each in group]

        arguments, auxiliary = self._symbol.list_arguments(), self._symbol.list_auxiliary_states()
        self._used_inputs = set(arguments).intersection(self._input_names)
        if not self._used_inputs:  # A graph that was exported leaves out inputs that it ignores.
            raise ArgumentError(
                f"the symbol has no input named {self._input_names[0]!r}; "
                f"its arguments begin with {arguments[:4]}"
            )
        others = {*self._input_names, *self._symbol._list_labels()}
        constants = model._constants_of(self._symbol)
        argument_types, _, auxiliary_types = self._symbol.infer_type_partial()
        for name, dtype in zip(
            arguments + auxiliary, argument_types + auxiliary_types, strict=True
        ):
            if name not in others and self.params._find(name) is None:
                request = "null" if name in auxiliary else "write"
                self.params.get(
                    name,
                    grad_req=request,
                    dtype=dtype or "float32",
                    allow_deferred_init=True,
                    differentiable=name not in constants,
                )
        prefix = os.path.commonprefix(list(self.params))  # noqa: RUF071 (they are not paths)
        self._reg_params.update({n.removeprefix(prefix): p for n, p in self.params.items()})

    @staticmethod
    def imports(
        symbol_file: _Path,
        input_names: str | Sequence[str],
        param_file: _Path | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> SymbolBlock:
        """Loads what `HybridBlock.export` or a checkpoint saved, in its saved types.

        The files must belong together, unless `allow_missing` or `ignore_extra` says otherwise.
        """
        names = [input_names] if isinstance(input_names, str) else input_names
        if param_file is None or allow_missing or ignore_extra:
            symbol = sym.load(symbol_file)
            saved = {} if param_file is None else _read_named(param_file)
        else:
            with _unscoped():
                symbol, saved = model._load_together(symbol_file, param_file)
        block = SymbolBlock(symbol, [sym.var(name) for name in names])
        if param_file is not None:
            labels = block._symbol._list_labels()
            saved = {key: saved[key] for key in saved if key.removeprefix("arg:") not in labels}
            options = ctx, allow_missing, ignore_extra, "", param_file
            block.params.load_dict(saved, *options, cast_dtype=True, dtype_source="saved")
        return block

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        super().hybridize(True, **kwargs)

    def hybrid_forward(self, F: Any, /, *args: Any, **params: Any) -> Any:
        inputs = leaves(args)
        if len(inputs) != len(self._input_names):
            raise ArgumentError(
                f"expected the inputs {self._input_names}, not {len(inputs)} arrays"
            )
        given = list(zip(self._input_names, inputs, strict=True))
        for name, value in given:
            if name not in self._used_inputs:
                self._guard_unused(name, value)
        replacements = {name: value for name, value in given if name in self._used_inputs}
        replacements |= {param.name: params[key] for key, param in self._reg_params.items()}
        outputs = list(_native.substitute(self._symbol, None, replacements))
        return outputs[0] if len(outputs) == 1 else outputs

    def _guard_unused(self, name: str, value: Any) -> None:
        """The block that was exported may have read the shape of an input, and nothing else."""
        if (guards := self._symbol[0].attr(guards_of_unused(name))) is None:
            return
        _native.substitute(sym.var(name, attr={"__guards__": guards}), None, {name: value})
        if _native.trace.get() is None:
            return
        # The open trace may not need that value either. It keeps the guards of what it reads.
        array = _native.traced_array(value) if isinstance(value, Symbol) else value
        for guard in json.loads(guards):
            if "size" in guard or "elements" in guard:
                plain(array.shape[guard["axis"]] if "size" in guard else array.size)
            else:
                (_native.rank if "rank" in guard else _native.dtype)(array)

    def _exported(self) -> tuple[Symbol, Mapping[str, NDArray]]:
        return self._symbol, {name: param._mean() for name, param in self.params.items()}

    def __repr__(self) -> str:
        return f"SymbolBlock({self._symbol} : {len(self._input_names)} -> {len(self._symbol)})"


def _variable_name(symbol: Symbol) -> str:
    if symbol.get_children() is not None or not symbol.list_inputs():
        raise ArgumentError(f"an input must be a variable, but {symbol} is an operator's result")
    return str(symbol.name)
