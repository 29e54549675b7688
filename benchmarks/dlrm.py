"""A whole training step of examples/dlrm.py, against the same model in eager PyTorch.

PyTorch's tables are f32 in every row, and have sparse gradients.
"""

import itertools
import runpy
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from .suite import Measurement, RowError, Settings, Table, Workload, parse_sizes
from .timing import Peer, compare

TABLES = [
    Table(
        "DLRM training step: 26 tables of 100,000 rows; samples x width x indices in a bag",
        [f"dlrm {sizes} f32" for sizes in ["128x16x1", "512x64x1", "512x64x20"]]
        + ["dlrm 512x64x20 f16"],
        floor=1.5,
    )
]

_USAGE = "dlrm SAMPLESxWIDTHxBAG f32|f16"
_DTYPES = {"f32": torch.float32, "f16": torch.float16}
_NUM_TABLES, _ROWS, _NUM_BATCHES = 26, 100_000, 16


def _measure(arguments: Sequence[str], settings: Settings) -> Iterator[Measurement]:
    sizes = parse_sizes(arguments, _USAGE)
    if len(sizes) != 3 or len(arguments) != 2 or arguments[1] not in _DTYPES:
        raise RowError(_USAGE)
    if settings.target != "host":
        print("Left out: the modules of mp_mlir.torch compile for the host only.")
        return iter(())
    samples, width, bag_size = sizes
    dlrm = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "dlrm.py"))
    # The MLPs that DLRM has for Criteo's Kaggle data, with width 16, and for its Terabyte data.
    mlps = [(512, 256, 64), (512, 256)] if width <= 16 else [(512, 256), (512, 512, 256)]
    rows, bag_sizes = [_ROWS] * _NUM_TABLES, [bag_size] * _NUM_TABLES
    config = dlrm["Config"](
        rows, bag_sizes, width, *mlps, torch.nn.ReLU, skew=1, dense_rate=1e-5, table_rate=1
    )
    batches = list(dlrm["draw_batches"](config, samples, _NUM_BATCHES))
    theirs = dlrm["make_torch_step"](config)
    ours = dlrm["make_mp_step"](config, _DTYPES[arguments[1]])
    for batch in batches[:3]:
        torch.testing.assert_close(ours(batch), theirs(batch), rtol=1e-3, atol=0)

    def verify(loss: torch.Tensor) -> None:
        assert loss.isfinite()

    mine, others = itertools.cycle(batches), itertools.cycle(batches[::-1])
    peer = Peer("PyTorch", lambda: theirs(next(others)))
    return compare(lambda: ours(next(mine)), [peer], verify, settings, flops=0, footprint=0)


WORKLOADS: dict[str, Workload] = {"dlrm": _measure}
