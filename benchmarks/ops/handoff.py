"""Contractions after a host compiler's own passes, against the same without them."""

import functools
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

import mp_mlir as mp

from ..harness.accuracy import make_product_check
from ..harness.suite import Measurement, Settings, Table, workload
from ..harness.timing import Peer, compare, count_copies, rotate
from ..harness.worker import Call

TABLES = [
    Table(
        "after a host's passes, against our own direct path (M x N x K)",
        [
            f"handoff {shape} {op}"
            for op in ["matmul", "linear"]
            for shape in ["1x4096x4096", "128x3072x768"]
        ],
        floor=0.9,
    )
]

_MP_OPT = Path(mp.__file__).parents[2] / "bin" / "mp-opt"
_HOST_PASSES = [
    "--mp-to-linalg",
    "--linalg-generalize-named-ops",
    "--linalg-fuse-elementwise-ops",
    "--linalg-fold-unit-extent-dims",
    "--canonicalize",
    "--cse",
    "--linalg-fuse-elementwise-ops",
]


def _write(op: str, m: int, n: int, k: int) -> str:
    """The sizes are static, so that there is a unit dimension to fold."""
    x, bias, y = f"tensor<{m}x{k}xf16>", f"tensor<{n}xf16>", f"tensor<{m}x{n}xf16>"
    w = f"tensor<{k}x{n}xf16>" if op == "matmul" else f"!mp.packed<{n}x{k}xf16, panel16_v1>"
    return f"""
        func.func @f(%x: {x}, %w: {w}, %b: {bias}) -> {y} {{
          %y = mp.{op} %x, %w, %b acc f32 : {x}, {w}, {bias} -> {y}
          return %y : {y}
        }}"""


@workload("handoff", "MxNxK", ["matmul", "linear"])
def _measure(settings: Settings, sizes: list[int], op: str) -> Iterator[Measurement]:
    m, n, k = sizes
    source = _write(op, m, n, k)
    handed = subprocess.check_output([_MP_OPT, *_HOST_PASSES], input=source, text=True)
    ours, direct = (mp.compile(text, settings.target).f for text in (handed, source))
    x, w, bias = torch.randn(m, k).half(), torch.randn(k, n).half(), torch.randn(n).half()
    copies = count_copies(m, w.nbytes)

    def make(function: Callable[..., object]) -> Call:
        weights = w.clone() if op == "matmul" else mp.pack_weights(w, transposed=True)
        return functools.partial(function, x, weights, bias)

    return compare(
        rotate(functools.partial(make, ours), copies),
        [Peer("direct", functools.partial(make, direct), library=None)],
        make_product_check(x, w, bias, torch.float16),
        settings,
        flops=2 * m * n * k,
        footprint=2 * (m * k + n * k + m * n + n),
        copies=copies,
    )
