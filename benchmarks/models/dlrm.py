"""A whole training step of examples/dlrm.py, against the same model in eager PyTorch.

PyTorch's tables are f32 in every row, and have sparse gradients.
"""

import functools
import itertools
import runpy
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from ..harness.suite import DTYPES, Measurement, Settings, Table, workload
from ..harness.timing import Peer, compare
from ..harness.worker import Call

TABLES = [
    Table(
        "DLRM training step: 26 tables of 100,000 rows; samples x width x indices in a bag",
        [f"dlrm {sizes} f32" for sizes in ["128x16x1", "512x64x1", "512x64x20"]]
        + ["dlrm 512x64x20 f16"],
        floor=1.5,
    )
]

_NUM_TABLES, _ROWS, _NUM_BATCHES = 26, 100_000, 16


def _make_step(sizes: Sequence[int], rows: int, dtype: torch.dtype | None) -> Call:
    """Each call takes the next batch. Without a `dtype` for our tables, it is PyTorch's step."""
    samples, width, bag_size = sizes
    dlrm = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "dlrm.py"))
    # The MLPs that DLRM has for Criteo's Kaggle data, with width 16, and for its Terabyte data.
    mlps = [(512, 256, 64), (512, 256)] if width <= 16 else [(512, 256), (512, 512, 256)]
    tables = [rows] * _NUM_TABLES, [bag_size] * _NUM_TABLES, width
    config = dlrm["Config"](*tables, *mlps, torch.nn.ReLU, skew=1, dense_rate=1e-5, table_rate=1)
    batches = itertools.cycle(list(dlrm["draw_batches"](config, samples, _NUM_BATCHES)))
    step = dlrm["make_mp_step"](config, dtype) if dtype else dlrm["make_torch_step"](config)
    return lambda: step(next(batches))


@workload("dlrm", "SAMPLESxWIDTHxBAG", ["f32", "f16"])
def _measure(settings: Settings, sizes: list[int], dtype: str) -> Iterator[Measurement]:
    if settings.target != "host":
        print("Left out: the modules of mp_mlir.torch compile for the host only.")
        return iter(())
    peer = Peer("PyTorch", functools.partial(_make_step, sizes, _ROWS, None))
    ours, theirs = _make_step(sizes, _ROWS, DTYPES[dtype]), peer.make()
    for _ in range(3):
        torch.testing.assert_close(ours(), theirs(), rtol=1e-3, atol=0)

    def verify(loss: torch.Tensor) -> None:
        assert loss.isfinite()

    return compare(ours, [peer], verify, settings, footprint=0)
