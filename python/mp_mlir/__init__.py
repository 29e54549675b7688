"""Mixed-precision tensor operations that spell their types, compiled through MLIR."""

from . import _pickles, testing
from ._compiler import Module, compile, load, target_runs_here
from ._formats.packing import PackedFilter, lookup_weights, pack_filter, pack_weights
from ._formats.weight_files import load_weights, save_weights
from ._native import CompileError, Function, PackedWeights
from ._ops.attention import attention, attention_grad
from ._ops.cast import cast
from ._ops.contractions import linear, matmul
from ._ops.convolution import conv
from ._ops.embedding import EmbeddingTables
from ._ops.norms import layer_norm, layer_norm_grad, rms_norm, rms_norm_grad
from ._ops.optimizers import SGD, Adagrad, Adam, RowwiseAdagrad
from ._ops.quantized import dequantize, quantize, quantized_matmul
from ._ops.softmax import softmax, softmax_grad
from ._reports import deferred_errors, synchronize
from ._threads import get_num_threads, set_num_threads

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "CompileError",
    "EmbeddingTables",
    "Function",
    "Module",
    "PackedFilter",
    "PackedWeights",
    "RowwiseAdagrad",
    "attention",
    "attention_grad",
    "cast",
    "compile",
    "conv",
    "deferred_errors",
    "dequantize",
    "get_num_threads",
    "layer_norm",
    "layer_norm_grad",
    "linear",
    "load",
    "load_weights",
    "lookup_weights",
    "matmul",
    "pack_filter",
    "pack_weights",
    "quantize",
    "quantized_matmul",
    "rms_norm",
    "rms_norm_grad",
    "save_weights",
    "set_num_threads",
    "softmax",
    "softmax_grad",
    "synchronize",
    "target_runs_here",
    "testing",
]

_pickles.register_old_modules()
