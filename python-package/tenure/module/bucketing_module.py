"""One set of parameters for a family of symbols."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenure import model
from tenure._scope import _apart
from tenure.base import ArgumentError, _refuse
from tenure.io import DataBatch
from tenure.model import _Prefix
from tenure.module.base_module import BaseModule
from tenure.module.module import Module
from tenure.name import NameManager
from tenure.ndarray import NDArray

__all__ = ["BucketingModule"]


class BucketingModule(BaseModule):
    """Runs each batch through the symbol for its `bucket_key`, such as a sequence's length.

    `sym_gen(key)` returns a symbol and the names of its data and labels. That of the default key
    must have every parameter. Further arguments are those of Module, and so are the other methods.
    """

    def __init__(
        self,
        sym_gen: Callable[[Any], Any],
        default_bucket_key: Any = None,
        logger: Any = logging,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if default_bucket_key is None:
            raise ArgumentError("default_bucket_key is required")
        self._sym_gen, self._arguments = sym_gen, ((logger, *args), kwargs)
        self._default = self._current = self._make(default_bucket_key, is_default=True)
        self._buckets = {default_bucket_key: self._default}

    @staticmethod
    def load(
        prefix: _Prefix,
        epoch: int,
        sym_gen: Callable[[Any], Any] | None = None,
        default_bucket_key: Any = None,
        load_optimizer_states: bool = False,
        **kwargs: Any,
    ) -> BucketingModule:
        """A module with a checkpoint's parameters, ready to bind. `sym_gen` gives the symbols."""
        if sym_gen is None:
            raise ArgumentError("sym_gen is required")
        module = BucketingModule(sym_gen, default_bucket_key, **kwargs)
        states_file = model._params_path(prefix, epoch, "states") if load_optimizer_states else None
        with _apart():
            if states_file is None:  # MXNet's checkpoints of buckets have no PREFIX-symbol.json.
                params = model.load_params(prefix, epoch)
            else:
                params = model._load_checkpoint(prefix, epoch, states_file)[1:]
        module._default._adopt(params, states_file)
        return module

    def _make(self, key: Any, is_default: bool = False) -> Module:
        with NameManager():  # Automatic names are then the same in every bucket.
            symbol, data_names, label_names = self._sym_gen(key)
        args, kwargs = self._arguments
        call = inspect.signature(Module).bind(symbol, data_names, label_names, *args, **kwargs)
        if not is_default:  # Another bucket may lack some of the parameters.
            fixed = self._default._fixed_names.intersection(symbol.list_arguments())
            call.arguments["fixed_param_names"] = sorted(fixed)
        return Module(**call.arguments)

    def __getattr__(self, name: str) -> Any:
        if name in ("_default", "_current"):
            raise AttributeError(name)
        of_all = ("param", "optimizer", "checkpoint")
        return getattr(
            self._default if any(word in name for word in of_all) else self._current, name
        )

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        _refuse("a shared_module for a BucketingModule", shared_module)
        self._default.bind(
            data_shapes, label_shapes, for_training, inputs_need_grad, force_rebind, None, grad_req
        )
        self._current, self._grad_req = self._default, grad_req
        self._buckets = {key: each for key, each in self._buckets.items() if each is self._default}

    def switch_bucket(self, bucket_key: Any, data_shapes: Any, label_shapes: Any = None) -> None:
        default = self._default
        if bucket_key not in self._buckets:
            module = self._make(bucket_key)
            requests = self._grad_req
            if isinstance(requests, Mapping):  # A bucket may lack some of the parameters.
                requests = {k: requests.get(k, "null") for k in module.symbol.list_arguments()}
            options = default.for_training, default.inputs_need_grad, False, default, requests
            module.bind(data_shapes, label_shapes, *options)
            self._buckets[bucket_key] = module
        self._current = self._buckets[bucket_key]
        if default.optimizer_initialized and self._current is not default:
            self._current.borrow_optimizer(default)

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        self.switch_bucket(data_batch.bucket_key, data_batch.provide_data, data_batch.provide_label)
        self._current.forward(data_batch, is_train)

    def backward(self, out_grads: NDArray | Sequence[NDArray] | None = None) -> None:
        self._current.backward(out_grads)

    def _require_loss_for(self, train_data: Any) -> None:
        # A subclass may give `backward` gradients of its own.
        if not self._overrides(BucketingModule, "backward", "forward_backward"):
            self._default._require_loss_for(train_data)

    def _outputs_without_padding(self, batch: DataBatch) -> list[NDArray]:
        return self._current._outputs_without_padding(batch)
