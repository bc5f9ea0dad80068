"""Layers that run a whole sequence through one fused operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenure import ndarray as nd
from tenure._dtypes import DTypeLike
from tenure.base import ArgumentError, MismatchError, _refuse
from tenure.gluon.block import HybridBlock
from tenure.gluon.parameter._parameter import Init
from tenure.gluon.rnn import _sequences
from tenure.gluon.rnn._sequences import StateInfo

__all__ = ["GRU", "LSTM", "RNN"]


class _RNNLayer(HybridBlock):
    """`layer(inputs)` returns the outputs, and `layer(inputs, states)` the last states too.

    With `use_sequence_length`, a third argument has the length of each sequence.
    """

    def __init__(
        self,
        mode: str,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        initializers: Sequence[Init],
        dtype: DTypeLike,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        if layout not in ("TNC", "NTC"):
            raise MismatchError(f"layout must be 'TNC' or 'NTC', not {layout!r}")
        super().__init__(**kwargs)
        self._mode, self._layout, self._dropout, self._dtype = mode, layout, dropout, dtype
        self._hidden_size, self._num_layers = hidden_size, num_layers
        self._dir, self._use_sequence_length = 1 + bidirectional, use_sequence_length
        self._passes = [f"{side}{n}" for n in range(num_layers) for side in "lr"[: self._dir]]
        rows = {"lstm": 4, "gru": 3}.get(mode, 1) * hidden_size
        for number, stem in enumerate(self._passes):
            inputs = input_size if number < self._dir else hidden_size * self._dir
            shapes = {
                "i2h_weight": (rows, inputs),
                "h2h_weight": (rows, hidden_size),
                "i2h_bias": (rows,),
                "h2h_bias": (rows,),
            }
            for (kind, shape), init in zip(shapes.items(), initializers, strict=True):
                options = {
                    "shape": shape,
                    "init": init,
                    "dtype": dtype,
                    "allow_deferred_init": True,
                }
                setattr(self, f"{stem}_{kind}", self.params.get(f"{stem}_{kind}", **options))

    def _saved_name(self, name: str) -> str:
        """The path that it would have in a stack of cells."""
        stem, kind = name.split("_", 1)
        return f"_unfused.{stem[1:]}.{f'{stem[0]}_cell.' * (self._dir - 1)}{kind}"

    def __repr__(self) -> str:
        inputs = (self._reg_params["l0_i2h_weight"].shape or ())[1]
        parts = [f"{inputs or None} -> {self._hidden_size}", self._layout]
        parts += [f"num_layers={self._num_layers}"] * (self._num_layers > 1)
        parts += [f"dropout={self._dropout}"] * (self._dropout > 0) + ["bidirectional"] * (
            self._dir - 1
        )
        return f"{type(self).__name__}({', '.join(parts)})"

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def state_info(self, batch_size: int = 0) -> StateInfo:
        info = {
            "shape": (len(self._passes), batch_size, self._hidden_size),
            "__layout__": "LNC",
            "dtype": self._dtype,
        }
        return [dict(info) for _ in range(2 if self._mode == "lstm" else 1)]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] = nd.zeros, **kwargs: Any
    ) -> list[Any]:
        """First states, from `func(shape=..., **kwargs)`."""
        return _sequences.make_states(
            self.state_info(batch_size), func, f"{self.prefix}h0_", kwargs
        )

    def infer_shape(self, *args: Any) -> None:
        if args[0].ndim != 3:
            raise ArgumentError(
                f"expected inputs in the layout {self._layout}, not {args[0].shape}"
            )
        for stem in self._passes[: self._dir]:
            self._reg_params[f"{stem}_i2h_weight"].shape = 0, args[0].shape[2]

    def hybrid_forward(
        self, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **params: Any
    ) -> Any:
        if (sequence_length is not None) != self._use_sequence_length:
            raise ArgumentError("give sequence_length if, and only if, use_sequence_length is set")
        inputs = F.swapaxes(inputs, 0, 1) if self._layout == "NTC" else inputs
        if states is None:
            first = _sequences.zero_states(self.state_info(1), inputs, 1, self)
        else:
            first = list(states) if isinstance(states, list | tuple) else [states]
        parts = [
            params[f"{stem}_{side}_{kind}"].reshape(-1)
            for kind in ("weight", "bias")
            for stem in self._passes
            for side in ("i2h", "h2h")
        ]
        results = F.RNN(
            inputs,
            F._internal._rnn_param_concat(*parts, dim=0),
            *first,
            sequence_length=sequence_length,
            state_size=self._hidden_size,
            num_layers=self._num_layers,
            bidirectional=self._dir == 2,
            mode=self._mode,
            p=self._dropout,
            state_outputs=states is not None,
            use_sequence_length=self._use_sequence_length,
            name="rnn",
        )
        outputs, *last = [results] if states is None else results
        outputs = F.swapaxes(outputs, 0, 1) if self._layout == "NTC" else outputs
        return outputs if states is None else (outputs, last)


class RNN(_RNNLayer):
    """Elman's network, with the activation "relu" or "tanh"."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            f"rnn_{activation}",
            hidden_size,
            num_layers,
            layout,
            dropout,
            bidirectional,
            input_size,
            (
                i2h_weight_initializer,
                h2h_weight_initializer,
                i2h_bias_initializer,
                h2h_bias_initializer,
            ),
            dtype,
            **kwargs,
        )


class LSTM(_RNNLayer):
    """Long short-term memory. Its states are the output and the cell."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Init = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        _refuse("projection_size", projection_size)
        _refuse("clipping the state", (state_clip_min, state_clip_max) != (None, None))
        super().__init__(
            "lstm",
            hidden_size,
            num_layers,
            layout,
            dropout,
            bidirectional,
            input_size,
            (
                i2h_weight_initializer,
                h2h_weight_initializer,
                i2h_bias_initializer,
                h2h_bias_initializer,
            ),
            dtype,
            **kwargs,
        )


class GRU(_RNNLayer):
    """Gated recurrent units."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            "gru",
            hidden_size,
            num_layers,
            layout,
            dropout,
            bidirectional,
            input_size,
            (
                i2h_weight_initializer,
                h2h_weight_initializer,
                i2h_bias_initializer,
                h2h_bias_initializer,
            ),
            dtype,
            **kwargs,
        )
