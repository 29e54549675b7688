"""The first call of an op with empty caches, against torch.compile with Inductor.

Each side runs in a process of its own, which is this module. Imports are not timed.
"""

import importlib
import sys
import tempfile
import time
from collections.abc import Iterator

import torch

import mp_mlir as mp

from ..harness.accuracy import make_product_check
from ..harness.suite import Measurement, Settings, Table, workload
from ..harness.worker import run_child
from .norms import make_layer_norm_check

TABLES = [
    Table("first call, empty caches", ["first-call linear", "first-call layer-norm"], floor=5)
]


def _time_linear(side: str, target: str) -> float:
    x, w, bias = torch.randn(32, 768), torch.randn(3072, 768).half().float(), torch.randn(3072)
    start = time.perf_counter()
    if side == "Inductor":
        y = torch.compile(lambda x: torch.nn.functional.linear(x, w, bias))(x)
    else:
        y = mp.linear(x, mp.pack_weights(w, target=target), bias, target=target)
    seconds = time.perf_counter() - start
    make_product_check(x, w.T, bias, torch.float32)(y)
    return seconds


def _time_layer_norm(side: str, target: str) -> float:
    x, weight, bias = (torch.randn(shape).bfloat16() for shape in [(128, 768), (768,), (768,)])
    start = time.perf_counter()
    if side == "Inductor":
        y = torch.compile(lambda x: torch.nn.functional.layer_norm(x, [768], weight, bias))(x)
    else:
        y = mp.layer_norm(x, weight, bias, target=target)
    seconds = time.perf_counter() - start
    make_layer_norm_check(x, weight, bias)(y)
    return seconds


_OPS = {"linear": _time_linear, "layer-norm": _time_layer_norm}


def _time_in_child(op: str, side: str, target: str, threads: int) -> float:
    with tempfile.TemporaryDirectory() as empty:
        # Inductor keeps its precompiled headers under TMPDIR, whatever its cache folder is.
        folders = dict.fromkeys(["MP_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], empty)
        return float(run_child(__name__, op, side, target, OMP_NUM_THREADS=str(threads), **folders))


@workload("first-call", _OPS)
def _measure(settings: Settings, op: str) -> Iterator[Measurement]:
    for threads in settings.threads:
        ours, theirs = (
            _time_in_child(op, side, settings.target, threads) for side in ("mp", "Inductor")
        )
        yield Measurement(threads, ours, "Inductor", theirs, theirs / ours)


if __name__ == "__main__":
    if sys.argv[2] == "Inductor":
        importlib.import_module("torch._inductor.compile_fx")
    print(_OPS[sys.argv[1]](*sys.argv[2:]))
