"""What deep learning needs beyond NumPy: the operators of `nd`, under other names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tenure import ndarray as _nd
from tenure import numpy as _np
from tenure._native import Operator as _Operator
from tenure.base import ArgumentError, _lacking, _Path
from tenure.context import Context, cpu, cpu_pinned, current_context, gpu, num_gpus
from tenure.numpy_extension import random
from tenure.util import is_np_array, is_np_shape, reset_np, set_np

__all__ = [
    "Context",
    "activation",
    "arange_like",
    "batch_dot",
    "batch_flatten",
    "batch_norm",
    "cast",
    "convolution",
    "cpu",
    "cpu_pinned",
    "current_context",
    "deconvolution",
    "dropout",
    "embedding",
    "erf",
    "erfinv",
    "fully_connected",
    "gamma",
    "gammaln",
    "gather_nd",
    "gpu",
    "image",
    "is_np_array",
    "is_np_shape",
    "layer_norm",
    "leaky_relu",
    "load",
    "log_softmax",
    "nonzero",
    "num_gpus",
    "one_hot",
    "pick",
    "pooling",
    "random",
    "relu",
    "reset_np",
    "reshape",
    "reshape_like",
    "rnn",
    "roi_pooling",
    "save",
    "seed",
    "sequence_mask",
    "set_np",
    "shape_array",
    "sigmoid",
    "slice",
    "smooth_l1",
    "softmax",
    "topk",
    "waitall",
]

activation = _nd.Activation
batch_dot = _nd.batch_dot
batch_flatten = _nd.flatten
batch_norm = _nd.BatchNorm
cast = _nd.cast
convolution = _nd.Convolution
deconvolution = _nd.Deconvolution
dropout = _nd.Dropout
embedding = _nd.Embedding
erf = _nd.erf
erfinv = _nd.erfinv
fully_connected = _nd.FullyConnected
gamma = _nd.gamma
gammaln = _nd.gammaln
gather_nd = _nd.gather_nd
layer_norm = _nd.LayerNorm
leaky_relu = _nd.LeakyReLU
log_softmax = _nd.log_softmax
one_hot = _nd.one_hot
pick = _nd.pick
pooling = _nd.Pooling
relu = _nd.relu
reshape_like = _nd.reshape_like
rnn = _nd.RNN
roi_pooling = _nd.ROIPooling
sequence_mask = _nd.SequenceMask
shape_array = _nd.shape_array
sigmoid = _nd.sigmoid
slice = _nd.slice
smooth_l1 = _nd.smooth_l1
softmax = _nd.softmax
topk = _nd.topk
arange_like = _nd.contrib.arange_like
image = _nd.image
save = _nd.save
seed = random.seed
waitall = _nd.waitall

_RESHAPE = _Operator("Reshape", ("shape", "reverse"), views=True)
# From the codes of `reshape` to those of `nd.reshape`.
_CODES = {-2: 0, -4: -2, -5: -3, -6: -4}


def load(file: _Path) -> Any:
    """`nd.load`, giving `np` arrays."""
    loaded = _nd.load(file)
    if isinstance(loaded, Mapping):
        return {name: array.as_np_ndarray() for name, array in loaded.items()}
    return [array.as_np_ndarray() for array in loaded]


def nonzero(a: Any) -> Any:
    """The coordinates of the elements that are not 0, as rows."""
    return _np.stack(_np.nonzero(a), 1)


def reshape(a: Any, newshape: Any, reverse: bool = False, order: str = "C") -> Any:
    """-1 is inferred, -2 copies a size, -4 the rest, -5 merges two, and -6 splits one in two."""
    sizes = list(newshape) if isinstance(newshape, list | tuple) else [newshape]
    codes = {place: int(size) for place, size in enumerate(sizes) if size < 1}
    if order != "C" or {0, -3} & {*codes.values()}:
        raise ArgumentError("npx.reshape takes neither the sizes 0 and -3, nor an order but 'C'")
    for place, code in codes.items():
        sizes[place] = _CODES.get(code, code)
    return _RESHAPE((a,), (sizes, reverse))


__getattr__ = _lacking(__name__, {"such operator": "[a-z].*"})
