"""Matrix products."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .abi import Argument
from .case import DTYPES, Bench, Case, Expected, Shape, Trial, tensor, write_function

# M, N and K: aligned with ragged tiles, unaligned, one row, and no terms.
_SMALL = [(136, 72, 200), (33, 131, 77), (1, 40, 264), (4, 8, 0)]
_CUBE = (4096, 4096, 4096)
_LARGE = [_CUBE, (1024, 1024, 1024), (128, 3072, 768), (1000, 777, 333), (1, 4096, 4096)]
# No row of these is aligned.
_LARGE += [(4095, 4097, 4099), (1, 4097, 4099)]
_LAYERS = [(1, 4096, 4096), (1, 16384, 8192), (8, 4096, 4096), (512, 3072, 768)]


def _expect_product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Expected:
    value, magnitude = a.double() @ b.double(), a.double().abs() @ b.double().abs()
    if bias is not None:
        value, magnitude = value + bias.double(), magnitude + bias.double().abs()
    # Tensor cores truncate, which is off by as much as two roundings.
    return Expected.of_sum(value, magnitude, 2 * (a.shape[-1] + 2))


def _matmul(dtype: str, suffix: str = "", clause: str = "", batches: Shape = ()) -> Case:
    def make_trial(bench: Bench, *shape: int) -> Trial:
        *batch, m, n, k = shape
        a, b = bench.normal(*batch, m, k, dtype=dtype), bench.normal(*batch, k, n, dtype=dtype)
        a = a.mT.contiguous().mT if clause == "transpose_a" else a
        b = b.mT.contiguous().mT if clause == "transpose_b" else b
        stored = [a.mT if clause == "transpose_a" else a, b.mT if clause == "transpose_b" else b]
        return Trial(stored, [_expect_product(a, b)], lambda: a @ b, 2 * a.numel() * n)

    name, matrix = f"matmul_{dtype}{suffix}", tensor(dtype, 2 + len(batches))
    body = f"%c = mp.matmul %a, %b acc f32 {clause} : {{a}}, {{b}} -> {{c}}"
    source = write_function(name, {"a": matrix, "b": matrix}, body, {"c": matrix})
    if batches:
        large = [(96, 512, 512, 64), (512, 27, 27, 64)]
        return Case(name, source, make_trial, [(*batches, 27, 40, 64)], large)
    return Case(name, source, make_trial, _SMALL, _LARGE, {} if dtype == "f32" else {_CUBE: 0.6})


def _matmul_of_fp8() -> Case:
    def make_trial(bench: Bench, m: int, n: int, k: int) -> Trial:
        a, b = (bench.normal(size, k).to(torch.float8_e4m3fn) for size in (m, n))
        # cuBLAS has no product of fp8 that sums in f32.
        x, y = a.half(), b.half().T
        return Trial([a, b], [_expect_product(x, y)], lambda: x @ y, 2 * m * n * k)

    name, matrix = "matmul_fp8", tensor("f8E4M3FN")
    body = "%c = mp.matmul %a, %b acc f32 transpose_b : {a}, {b} -> {c}"
    source = write_function(name, {"a": matrix, "b": matrix}, body, {"c": tensor("f16")})
    return Case(name, source, make_trial, [(136, 72, 208), *_SMALL[1:]], _LARGE)


def _matmul_in_f16() -> Case:
    def make_trial(bench: Bench, m: int, n: int, k: int) -> Trial:
        # Every partial sum of these is below 2048, and so exact in f16.
        a = bench.integers(-1, 2, m, k, dtype=torch.float16)
        b = bench.integers(-1, 2, k, n, dtype=torch.float16)
        return Trial([a, b], [Expected(a.double() @ b.double())], lambda: a @ b, 2 * m * n * k)

    name, matrix = "matmul_f16_acc_f16", tensor("f16")
    body = "%c = mp.matmul %a, %b acc f16 : {a}, {b} -> {c}"
    source = write_function(name, {"a": matrix, "b": matrix}, body, {"c": matrix})
    return Case(name, source, make_trial, _SMALL[:2], [(4096, 4096, 2048)])


def _tensor_core_model(dtype: str) -> Case:
    """Holds the hardware to the bound that the contracts promise, on inputs that strain it."""

    def draw(bench: Bench, rows: int, k: int) -> Tensor:
        x = bench.normal(rows, k)
        x[1::4] = x[1::4].abs()
        # These reach the subnormals of f16.
        x[2::4] *= 2.0 ** bench.integers(-24, 8, *x[2::4].shape, dtype=torch.float32)
        # After a product of 1 come many just under a power of two, near the last bit that is kept.
        steps = bench.integers(-14, -10, len(x[3::4]), 1, dtype=torch.float32)
        x[3::4] = 2.0**steps * (1 - torch.finfo(DTYPES[dtype]).eps / 2)
        x[3::4, 0] = 1
        return x.to(DTYPES[dtype])

    def make_trial(bench: Bench, m: int, n: int, k: int) -> Trial:
        a, b = draw(bench, m, k), draw(bench, n, k)
        x, y = (z.double().abs().clamp(min=torch.finfo(z.dtype).smallest_normal) for z in (a, b))
        error = x @ y.T * math.expm1(math.ceil(k / 16) * 12 * 2.0**-23)
        expected = Expected(a.double() @ b.double().T, error)
        return Trial([a, b], [expected], lambda: a.float() @ b.float().T)

    name, matrix = f"tensor_core_model_{dtype}", tensor(dtype)
    # One kernel is enough.
    schedule = "block_m = 32, block_n = 32, warp_m = 16, warp_n = 16, min_blocks = 0, few_rows = 0"
    body = f"%c = mp.matmul %a, %b acc f32 transpose_b {{{{mp.schedule = {{{{{schedule}}}}}}}}}"
    body += " : {a}, {b} -> {c}"
    source = write_function(name, {"a": matrix, "b": matrix}, body, {"c": tensor("f32")})
    return Case(name, source, make_trial, [(64, 64, 16), (64, 64, 8), (32, 32, 1024)], [])


_LAYOUTS = {
    "f16": "!mp.packed<?x?xf16, panel16_v1>",
    "i8": "!mp.packed<?x?xi8, word16_v1, per_channel>",
    "i4": "!mp.packed<?x?xi4, word16_v1, group 128>",
}


def _packing(storage: str) -> Case:
    """The kernel unpacks what `pack_<storage>` packed, and must give back the weights."""

    def make_trial(bench: Bench, n: int, k: int) -> Trial:
        w = bench.normal(n, k)
        if storage == "f16":
            expected = Expected(w.half())
        else:
            # Half a step, and the roundings of the scale, the quotient and the product.
            share = 1 / {"i8": 127, "i4": 7}[storage] / 2 + 3 * 2.0**-24
            expected = Expected(w.double(), w.double().abs().amax(1, keepdim=True) * share)
        packed = bench.run(f"pack_{storage}", w)
        # PyTorch lacks the layout, so it only copies the result.
        return Trial(packed, [expected], bench.run(name, *packed)[0].clone)

    packed, name = {"p": _LAYOUTS[storage]}, f"unpack_{storage}"
    source = write_function(
        f"pack_{storage}", {"w": tensor("f32")}, "%p = mp.pack_weights %w : {w} -> {p}", packed
    )
    result = {"w": tensor("f16" if storage == "f16" else "f32")}
    source += write_function(name, packed, "%w = mp.unpack_weights %p : {p} -> {w}", result)
    return Case(name, source, make_trial, [(37, 150)], [(4096, 4096)])


def _lookup(storage: str) -> Case:
    def make_trial(bench: Bench, count: int, n: int, k: int) -> Trial:
        packed = bench.run(f"pack_{storage}", bench.normal(n, k))
        (w,), ids = (
            bench.run(f"unpack_{storage}", *packed),
            bench.integers(0, n, count, dtype=torch.int64),
        )
        return Trial([*packed, ids], [Expected(w[ids].float())], lambda: w[ids].float())

    name, arguments = f"lookup_{storage}", {"p": _LAYOUTS[storage], "ids": tensor("i64", 1)}
    body = "%y = mp.lookup_weights %p, %ids index i64 : {p}, {ids} -> {y}"
    source = write_function(name, arguments, body, {"y": tensor("f32")})
    return Case(name, source, make_trial, [(5, 37, 150)], [(1024, 50257, 768)])


def _linear(dtype: str, storage: str, *, gelu: bool = False) -> Case:
    def make_trial(bench: Bench, m: int, n: int, k: int) -> Trial:
        x, bias = bench.normal(m, k, dtype=dtype), bench.normal(n, dtype=dtype)
        packed = bench.run(f"pack_{storage}", bench.normal(n, k) / k**0.5)
        (w,) = bench.run(f"unpack_{storage}", *packed)
        expected, dense = _expect_product(x, w.T, bias), w.to(DTYPES[dtype])
        if gelu:
            # Its slope is below 1.13, and erf is off by at most 8 roundings of 1.
            assert expected.error is not None
            error = 1.13 * expected.error + 12 * 2.0**-24 * expected.value.abs()
            expected = Expected(functional.gelu(expected.value), error)

        def peer() -> Tensor:
            y = functional.linear(x, dense, bias)
            return functional.gelu(y) if gelu else y

        return Trial([x, *packed, bias], [expected], peer, 2 * m * n * k)

    name = f"linear_{dtype}_by_{storage}{'_gelu' * gelu}"
    arguments = {"x": tensor(dtype), "p": _LAYOUTS[storage], "b": tensor(dtype, 1)}
    body = f"%y = mp.linear %x, %p, %b acc f32 {'activation gelu' * gelu}"
    body += " : {x}, {p}, {b} -> {y}"
    source = write_function(name, arguments, body, {"y": tensor(dtype)})
    small = [(1, 72, 384), (3, 37, 150), (70, 40, 136)]
    return Case(
        name, source, make_trial, small, _LAYERS, copy_targets=dict.fromkeys(_LAYERS[:2], 0.8)
    )


def _prepare_integer_product(a: Tensor, b: Tensor) -> Callable[[], Tensor]:
    """For `a @ b.T`. cuBLAS refuses many other shapes, so the operands are padded beforehand."""
    x, y = (functional.pad(m, (0, -m.shape[1] % 32, 0, -len(m) % 32)) for m in (a, b))
    return lambda: torch._int_mm(x, y.T)[: len(a), : len(b)]


def _integer_matmul() -> Case:
    def make_trial(bench: Bench, m: int, n: int, k: int) -> Trial:
        a = bench.integers(-128, 128, m, k, dtype=torch.int8)
        b = bench.integers(-128, 128, n, k, dtype=torch.int8)
        expected = Expected(a.double() @ b.double().T)
        return Trial([a, b], [expected], _prepare_integer_product(a, b), 2 * m * n * k)

    name, matrix = "matmul_i8", tensor("i8")
    body = "%c = mp.quantized_matmul %a, %b acc i32 transpose_b : {a}, {b} -> {c}"
    source = write_function(name, {"a": matrix, "b": matrix}, body, {"c": tensor("i32")})
    return Case(name, source, make_trial, [(136, 72, 208), *_SMALL[1:]], _LARGE)


def _requantized_matmul() -> Case:
    def make_trial(bench: Bench, m: int, n: int, k: int) -> Trial:
        a = bench.integers(0, 256, m, k, dtype=torch.uint8)
        b = bench.integers(-128, 128, k, n, dtype=torch.int8)
        scale = (bench.normal(n).abs() + 0.1) / (100 * k**0.5)
        sums = (a.double() - 120) @ (b.double() + 3)
        expected = Expected((sums.float() * scale).round().clamp(-128, 127))
        # a - 120 is the signed a - 128, plus 8.
        signed = (a.int() - 128).to(torch.int8)
        product, of_b = (
            _prepare_integer_product(signed, b.T.contiguous()),
            8 * (b.sum(0) + 3 * k).int(),
        )

        def peer() -> Tensor:
            exact: Tensor = product() + 3 * signed.sum(1, keepdim=True, dtype=torch.int32) + of_b
            scaled: Tensor = exact * scale
            return scaled.round_().clamp_(-128, 127).to(torch.int8)

        bad: list[Argument] = [a, b, 120, -3, scale / 0]
        return Trial([a, b, 120, -3, scale], [expected], peer, 2 * m * n * k, bad_arguments=bad)

    name = "matmul_u8_requantized"
    arguments = {"a": tensor("u8"), "b": tensor("i8"), "za": "i32", "zb": "i32"}
    body = (
        "%c = mp.quantized_matmul %a, %b acc i32 unsigned_a a_zero_point(%za : i32)"
        " b_zero_point(%zb : i32) scale(%s : {s}) rounding nearest_even : {a}, {b} -> {c}"
    )
    source = write_function(name, {**arguments, "s": tensor("f32", 1)}, body, {"c": tensor("i8")})
    return Case(name, source, make_trial, [(40, 80, 144), _SMALL[1]], _LARGE[:2])


CASES = [
    _matmul("f16"),
    _matmul("bf16"),
    _matmul("f16", "_transposed_a", "transpose_a"),
    _matmul("bf16", "_transposed_b", "transpose_b"),
    _matmul("f16", "_batched", "transpose_b", batches=(3,)),
    _matmul("f32"),
    _matmul_in_f16(),
    _matmul_of_fp8(),
    _tensor_core_model("f16"),
    _tensor_core_model("bf16"),
    *(_packing(storage) for storage in _LAYOUTS),
    _lookup("f16"),
    _linear("f32", "f16"),
    _linear("f16", "f16", gelu=True),
    _linear("f32", "i8"),
    _linear("f16", "i4"),
    _integer_matmul(),
    _requantized_matmul(),
]
