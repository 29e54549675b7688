"""Keeps the pickles of release 0.1.0 loadable.

A pickle names each class and function by the module that defined it when it was written.
"""

import sys

# The module in 0.1.0 and the module today, for all that is public or is part of a public object.
_MOVED = {
    "_arena": "_ops.arena",
    "_attention": "_ops.attention",
    "_bags": "_ops.bag_kernels",
    "_cast": "_ops.cast",
    "_contractions": "_ops.contractions",
    "_embedding": "_ops.embedding",
    "_norms": "_ops.norms",
    "_optimizers": "_ops.optimizers",
    "_packing": "_formats.packing",
    "_quantized": "_ops.quantized",
    "_softmax": "_ops.softmax",
    "_weight_files": "_formats.weight_files",
    "torch._backend": "torch._compile.backend",
    "torch._embedding_bag": "torch._embedding.embedding_bag",
    "torch._explain": "torch._compile.explain",
    "torch._export": "torch._compile.export",
    "torch._freeze": "torch._nn.freeze",
    "torch._frozen": "torch._nn.frozen",
    "torch._fused_optimizer": "torch._embedding.fused_optimizer",
    "torch._layer_norm": "torch._nn.layer_norm",
    "torch._linear": "torch._nn.linear",
    "torch._sharded": "torch._embedding.sharded",
    "torch._tables": "torch._embedding.tables",
}


def register_old_modules() -> None:
    """Lets `pickle` find each module that has been imported so far under its old name too."""
    for old, new in _MOVED.items():
        if module := sys.modules.get(f"mp_mlir.{new}"):
            sys.modules[f"mp_mlir.{old}"] = module
