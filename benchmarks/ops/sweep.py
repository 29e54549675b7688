"""The neighbours of the main tables' shapes, in which a cliff would show."""

from ..harness.suite import Table
from .linear import name_bf16_row
from .matmul import LAYOUTS, name_row

_PRIMES = ["127x127x127", "251x509x257", "13x1021x769", "521x61x1031", "997x1009x101"]
_POWERS_OF_TWO = ["256x256x256", "512x512x512", "64x2048x2048", "16x8192x1024", "128x1024x8192"]
_TALL = ["65536x8x64", "16384x64x64", "4096x1x4096", "8192x16x512", "4096x4x1024"]
_WIDE = ["8x65536x64", "64x16384x64", "1x50257x768", "1024x1024x4", "2048x2048x32"]
_DEEP = ["8x8x65536", "64x64x16384", "1x1x1000000", "1x16x65536", "128x32x8192"]
_SHAPES = [*_PRIMES, *_POWERS_OF_TWO, *_TALL, *_WIDE, *_DEEP]
_HEIGHTS = [f"{m}x768x768" for m in range(1, 131)]

_BF16_SHAPES = [f"{m}x768x768" for m in (1, 2, 4, 8, 12, 17, 24, 48, 100, 200, 500)]
_BF16_SHAPES += ["16x2560x960", "40x768x3072", "77x1001x999", "64x11008x4096", "512x320x960"]
_DOTS = [f"{4_000_000 // k}x{k}" for k in (3, 8, 16, 33, 100, 256, 1000)]
_DOTS += ["1000x64", "16x100000", "1000", "10000", "100000", "999983", "10000000"]
_SMALL = [f"{count}x{n}x{n}x{n}" for count in (1000, 100000) for n in (2, 3, 4, 8)]
_SMALL += ["1000x16x16x16", "10000x32x32x32", "20000x5x7x9", "100000x4x1x4", "20000x1x16x64"]
_LONG = ["2x2x1000000", "4x32x100000", "3x3x300000", "16x1x65536", "1x4x250000", "32x32x50000"]

_ROWS = ["65536x3", "32768x8", "16384x17", "8192x32", "4096x64", "2048x127", "1024x256", "1x768"]
_ROWS += ["8x4096", "64x16384", "4x262144", "1x1000003"]
_ROW_OPS = ["layer-norm", "layer-norm-grad", "softmax"]

# Tables x rows x width x bags x indices in a bag.
_BAGS = [f"8x100000x{width}x512x20" for width in (4, 16, 36, 64, 256, 1000)]
_BAGS += ["8x100000x64x8192x1", "8x100000x64x32x500", "8x1000x64x512x20", "200x5000x32x64x5"]

_LENGTHS = [f"12x{n}x{n}x64 f32{mask}" for mask in (" causal", "") for n in (5, 17, 61, 197, 512)]
_LENGTHS += [f"8x256x256x{width} f32 causal" for width in (16, 40, 128, 256)]
_LENGTHS += ["12x1x17x64 f32", "12x4x1000x64 f32", "32x1x4096x128x8 f32", "1x2048x2048x64 f32"]

TABLES = [
    Table("linear, M from 1 to 130", [f"linear {shape}" for shape in _HEIGHTS]),
    *(
        Table(
            f"f32 matmul, B {layout}, M from 1 to 130",
            [f"matmul {shape} f32 {layout}" for shape in _HEIGHTS],
        )
        for layout in LAYOUTS
    ),
    Table("int8 matmul, M from 1 to 130", [f"int8 {shape}" for shape in _HEIGHTS]),
    Table(
        "int8 and int4 weights, M from 1 to 8",
        [f"weights {m}x3072x768 {dtype}" for dtype in ("i8", "i4") for m in range(1, 9)],
    ),
    Table("linear: primes, powers of two, tall, wide, deep", [f"linear {s}" for s in _SHAPES]),
    *(
        Table(
            f"{dtype} matmul: primes, powers of two, tall, wide, deep",
            [name_row(shape, dtype, layout) for layout in LAYOUTS for shape in _SHAPES],
        )
        for dtype in ("f32", "bf16")
    ),
    Table("bf16 linear: other heights and layers", [name_bf16_row(s) for s in _BF16_SHAPES]),
    Table("dots, alone and in batches", [f"dot {shape}" for shape in _DOTS]),
    *(
        Table(title, [f"product {shape} {layout}" for shape in shapes for layout in LAYOUTS])
        for title, shapes in [("batches of small products", _SMALL), ("long sums", _LONG)]
    ),
    Table(
        "int8 matmul: primes, powers of two, tall, wide, deep",
        # With a larger K, an i32 sum might overflow.
        [f"int8 {shape}" for shape in _SHAPES if int(shape.split("x")[-1]) <= 2**15],
    ),
    *(
        Table(f"{op}: narrow and very wide rows", [f"{op} {shape} bf16" for shape in _ROWS])
        for op in _ROW_OPS
    ),
    Table(
        "embedding forward: widths, bags and tables",
        [f"lookup uniform {dtype} i32 {sizes}" for dtype in ("f32", "f16") for sizes in _BAGS],
    ),
    Table(
        "embedding SGD step: widths, bags and tables",
        [f"train uniform f32 i32 sgd {sizes}" for sizes in _BAGS],
    ),
    Table("attention: lengths and widths", [f"attention {shape}" for shape in _LENGTHS]),
    Table(
        "ten times the usual sizes",
        [
            "linear 5120x3072x768",
            "linear 1x12288x12288",
            "linear 32x12288x12288",
            name_row("10240x1024x1024", "bf16", "plain"),
            "matmul 120x128x128x64 f16 transposed",
            "int8 10240x1024x1024",
            *(f"{op} 40960x1024 bf16" for op in _ROW_OPS),
            "lookup uniform f16 i32 32x100000x128x5120x20",
            "attention 12x1x10000x64 f32",
            "attention 2x4096x4096x64 f32 causal",
        ],
    ),
]
