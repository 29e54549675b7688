"""Plain linalg from another front end, against IREE on the same text and PyTorch's own op.

torch-mlir writes the text, but for NHWC convolutions, which it has no way to spell.
"""

import functools
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import mp_mlir as mp

from ..harness.accuracy import make_norm_check
from ..harness.suite import Measurement, Settings, Table, workload
from ..harness.timing import Peer, bind, compare
from ..harness.worker import Call


@dataclass(frozen=True)
class _Op:
    function: Callable[..., Tensor]
    shapes: Sequence[Sequence[int]]
    """Of f32 operands."""
    nhwc_op: str = ""
    """The linalg op, if the function takes an NHWC image and HWCF or HWC weights."""
    indices: int = 0
    """The length of a last operand, which holds indices of rows of the first."""


def _convolve_nhwc(x: Tensor, w: Tensor) -> Tensor:
    groups = 1 if w.ndim == 4 else w.shape[-1]
    filters = w.permute(3, 2, 0, 1) if w.ndim == 4 else w.permute(2, 0, 1)[:, None]
    return functional.conv2d(x.permute(0, 3, 1, 2), filters, groups=groups).permute(0, 2, 3, 1)


def _transpose(x: Tensor) -> Tensor:
    return x.T.contiguous()


def _normalize_groups(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.group_norm(x, 32, weight, bias)


def _gather(x: Tensor, indices: Tensor) -> Tensor:
    return x.index_select(0, indices)


def _concatenate(x: Tensor, y: Tensor) -> Tensor:
    return torch.cat([x, y], 1)


_with = functools.partial
_IMAGE = (1, 64, 56, 56)

_CONVOLUTIONS = {
    "conv-3x3": _Op(_with(torch.conv2d, padding=1), [_IMAGE, (64, 64, 3, 3)]),
    "conv-1x1": _Op(torch.conv2d, [_IMAGE, (256, 64, 1, 1)]),
    "conv-strided": _Op(_with(torch.conv2d, stride=2, padding=1), [_IMAGE, (128, 64, 3, 3)]),
    "conv-1d": _Op(_with(torch.conv1d, padding=1), [(1, 80, 3000), (384, 80, 3)]),
    "conv-depthwise": _Op(_with(torch.conv2d, padding=1, groups=64), [_IMAGE, (64, 1, 3, 3)]),
    "conv-3x3-nhwc": _Op(_convolve_nhwc, [(1, 58, 58, 64), (3, 3, 64, 64)], "conv_2d_nhwc_hwcf"),
    "conv-1x1-nhwc": _Op(_convolve_nhwc, [(1, 56, 56, 64), (1, 1, 64, 256)], "conv_2d_nhwc_hwcf"),
    "conv-depthwise-nhwc": _Op(
        _convolve_nhwc, [(1, 58, 58, 64), (3, 3, 64)], "depthwise_conv_2d_nhwc_hwc"
    ),
}
_OTHERS = {
    "max-pool": _Op(
        _with(torch.max_pool2d, kernel_size=3, stride=2, padding=1), [(1, 64, 112, 112)]
    ),
    "transpose": _Op(_transpose, [(1024, 1024)]),
    "argmax": _Op(_with(torch.argmax, dim=1), [(64, 32000)]),
    "sum": _Op(torch.sum, [(1024, 1024)]),
    "group-norm": _Op(_normalize_groups, [(1, 320, 64, 64), (320,), (320,)]),
    "gather": _Op(_gather, [(32000, 256)], indices=2048),
    "concatenate": _Op(_concatenate, [_IMAGE, _IMAGE]),
    "cumsum": _Op(_with(torch.cumsum, dim=1), [(512, 1024)]),
    "pad": _Op(_with(functional.pad, pad=(1, 1, 1, 1)), [_IMAGE]),
}
_OPS = _CONVOLUTIONS | _OTHERS

TABLES = [
    Table(
        "convolutions in linalg, against the faster of IREE and PyTorch",
        [f"linalg {name}" for name in _CONVOLUTIONS],
        geomean=1.1,
        floor=0.8,
    ),
    Table(
        "other linalg, against the faster of IREE and PyTorch",
        [f"linalg {name}" for name in _OTHERS],
        geomean=1.5,
        floor=0.9,
    ),
]


def _export(function: Callable[..., Tensor], operands: Sequence[Tensor]) -> str:
    from torch_mlir import fx

    class Model(torch.nn.Module):
        def forward(self, *inputs: Tensor) -> Tensor:
            return function(*inputs)

    return str(fx.export_and_import(Model(), *operands, output_type="linalg-on-tensors"))


def _write_convolution(name: str, tensors: Sequence[Tensor]) -> str:
    x, w, y = (f"tensor<{'x'.join(map(str, tensor.shape))}xf32>" for tensor in tensors)
    return f"""
        func.func @main(%x: {x}, %w: {w}) -> {y} {{
          %zero = arith.constant 0.0 : f32
          %empty = tensor.empty() : {y}
          %zeros = linalg.fill ins(%zero : f32) outs(%empty : {y}) -> {y}
          %y = linalg.{name}
              {{dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}}
              ins(%x, %w : {x}, {w}) outs(%zeros : {y}) -> {y}
          return %y : {y}
        }}"""


def _compile_with_iree(text: str, target: str) -> bytes:
    command = [
        str(Path(sys.executable).with_name("iree-compile")),
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-cpu={target}",
        "--iree-opt-level=O3",
        "-",
    ]
    return subprocess.check_output(command, input=text.encode())


def _make_iree_call(binary: bytes, operands: Sequence[Tensor]) -> Call:
    """The operands are in IREE's buffers already, and the result stays in one."""
    runtime, config = _start_iree()
    module = runtime.VmModule.copy_buffer(config.vm_instance, binary)
    arrays = [runtime.asdevicearray(config.device, x.contiguous().numpy()) for x in operands]
    main = runtime.load_vm_module(module, config).main
    return lambda: main(*arrays).to_host()


@functools.cache
def _start_iree() -> tuple[Any, Any]:
    from iree import runtime

    threads = torch.get_num_threads()
    runtime.flags.parse_flags(f"--task_topology_group_count={threads}", "--task_worker_spin_us=500")
    driver = runtime.get_driver("local-task" if threads > 1 else "local-sync")
    return runtime, runtime.Config(device=driver.create_default_device(allocators=["caching"]))


@workload("linalg", _OPS)
def _measure(settings: Settings, name: str) -> Iterator[Measurement]:
    op = _OPS[name]
    operands = [torch.randn(*shape) for shape in op.shapes]
    indices = [torch.randint(len(operands[0]), (op.indices,))] if op.indices else []
    exact = op.function(*(x.double() for x in operands), *indices)
    # A gather reads only as much as it writes.
    read = exact.numel() if indices else sum(x.numel() for x in operands)
    operands += indices
    stored = operands
    if op.nhwc_op:
        text = _write_convolution(op.nhwc_op, [*operands, exact])
        # PyTorch keeps its filters in its own order, with the outputs outermost.
        stored = [operands[0], operands[1].movedim(-1, 0).contiguous().movedim(0, -1)]
    else:
        text = _export(op.function, operands)
    ours, binary = mp.compile(text, settings.target).main, _compile_with_iree(text, settings.target)
    peers = [
        Peer("PyTorch", bind(op.function, *stored)),
        Peer("IREE", functools.partial(_make_iree_call, binary, operands), "IREE"),
    ]
    # One chain over the million terms of the longest sum stays within this. Indices are exact.
    check = make_norm_check(exact, 2**-12 if exact.is_floating_point() else 0)
    terms = 0
    if name in _CONVOLUTIONS:
        terms = operands[1].numel() // exact.shape[-1 if op.nhwc_op else 1]
    return compare(
        lambda: ours(*operands),
        peers,
        check,
        settings,
        flops=2 * exact.numel() * terms,
        footprint=4 * (read + exact.numel()),
        verify_peer=check,
    )
