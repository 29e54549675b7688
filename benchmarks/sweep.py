"""The neighbours of the main tables' shapes, in which a cliff would show."""

from .suite import Table

_PRIMES = ["127x127x127", "251x509x257", "13x1021x769", "521x61x1031", "997x1009x101"]
_POWERS_OF_TWO = ["256x256x256", "512x512x512", "64x2048x2048", "16x8192x1024", "128x1024x8192"]
_TALL = ["65536x8x64", "16384x64x64", "4096x1x4096", "8192x16x512", "4096x4x1024"]
_WIDE = ["8x65536x64", "64x16384x64", "1x50257x768", "1024x1024x4", "2048x2048x32"]
_DEEP = ["8x8x65536", "64x64x16384", "1x1x1000000", "1x16x65536", "128x32x8192"]
_SHAPES = [*_PRIMES, *_POWERS_OF_TWO, *_TALL, *_WIDE, *_DEEP]
_HEIGHTS = [f"{m}x768x768" for m in range(1, 131)]
_LAYOUTS = ["plain", "transposed"]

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
        for layout in _LAYOUTS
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
            [f"matmul {shape} {dtype} {layout}" for layout in _LAYOUTS for shape in _SHAPES],
        )
        for dtype in ("f32", "bf16")
    ),
    Table(
        "int8 matmul: primes, powers of two, tall, wide, deep",
        # Any deeper, and an i32 sum might overflow.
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
            "matmul 10240x1024x1024 bf16 plain",
            "matmul 120x128x128x64 f16 transposed",
            "int8 10240x1024x1024",
            *(f"{op} 40960x1024 bf16" for op in _ROW_OPS),
            "lookup uniform f16 i32 32x100000x128x5120x20",
            "attention 12x1x10000x64 f32",
            "attention 2x4096x4096x64 f32 causal",
        ],
    ),
]
