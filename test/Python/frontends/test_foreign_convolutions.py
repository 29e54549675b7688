"""Upstream's named convolutions, against NumPy. Small integers make every order exact."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from cuda_tools import assert_clean
from oracle import DTYPES, assert_same_bits, normal

TYPES = DTYPES | {"i8": np.int8, "i32": np.int32}
# The dimensions of the image, the filter and the result. D, H and W are read through the windows
# s, t and u, which move with d, h and w.
OPS = {
    "conv_1d_ncw_fcw": "ncW,fcu,nfw",
    "conv_1d_nwc_wcf": "nWc,ucf,nwf",
    "conv_2d_nchw_fchw": "ncHW,fctu,nfhw",
    "conv_2d_nchw_fchw_q": "ncHW,fctu,nfhw",
    "conv_2d_nhwc_hwcf": "nHWc,tucf,nhwf",
    "conv_2d_nhwc_fhwc": "nHWc,ftuc,nhwf",
    "conv_2d_nhwc_fhwc_q": "nHWc,ftuc,nhwf",
    "conv_2d_ngchw_fgchw": "ngcHW,fgctu,ngfhw",
    "conv_2d_nhwgc_gfhwc_q": "nHWgc,gftuc,nhwgf",
    "conv_3d_ncdhw_fcdhw": "ncDHW,fcstu,nfdhw",
    "conv_3d_ndhwc_dhwcf": "nDHWc,stucf,ndhwf",
    "depthwise_conv_1d_ncw_cw": "ncW,cu,ncw",
    "depthwise_conv_2d_nchw_chw": "ncHW,ctu,nchw",
    "depthwise_conv_2d_nhwc_hwc_q": "nHWc,tuc,nhwc",
    "depthwise_conv_2d_nhwc_hwcm": "nHWc,tucm,nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "nDHWc,stuc,ndhwc",
}
SIZES = {"n": 2, "g": 2, "c": 19, "f": 70, "m": 2, "D": 3, "H": 6, "W": 21, "s": 2, "t": 3, "u": 3}


class Convolution:
    """Each window has a stride of 2 along W, a dilation of 2 along H, and a padding of 1."""

    def __init__(self, op, dtype="f32", **sizes):
        self.op, self.is_integer = op, op.endswith("_q")
        self.types = ["i8", "i8", "i32"] if self.is_integer else [dtype, dtype, "f32"]
        self.names, self.sizes = OPS[op].split(","), SIZES | sizes
        self.axes = [i for i, name in enumerate(self.names[0]) if name.isupper()]
        self.strides, self.dilations = ([1, 1, 2][-len(self.axes) :], [1, 2, 1][-len(self.axes) :])
        self.taps = "stu"[-len(self.axes) :]
        self.spans = [
            (self.sizes[tap] - 1) * dilation + 1
            for tap, dilation in zip(self.taps, self.dilations, strict=True)
        ]
        for axis, span, stride in zip(self.axes, self.spans, self.strides, strict=True):
            name = self.names[0][axis]
            self.sizes[name.lower()] = (self.sizes[name] + 2 - span) // stride + 1
        self.shapes = [[self.sizes[name] for name in names] for names in self.names]
        self.pads = [int(i in self.axes) for i in range(len(self.names[0]))]

    def write(self, *, is_static=True):
        padded = np.add(self.shapes[0], np.multiply(self.pads, 2))
        x, w, y, p = (
            f"tensor<{'x'.join(str(n) if is_static else '?' for n in shape)}x{dtype}>"
            for shape, dtype in zip([*self.shapes, padded], 2 * self.types, strict=False)
        )
        indices = ", ".join(f"%i{i}: index" for i in range(len(padded)))
        vector = f"vector<{len(self.axes)}xi64>"
        zeros, zero_types = (", %zx, %zw", ", i32, i32") if self.is_integer else ("", "")
        return f"""func.func @f(%x: {x}, %w: {w}, %init: {y}) -> {y} {{
          %zx = arith.constant 3 : i32
          %zw = arith.constant -2 : i32
          %pad = arith.constant {1 if self.is_integer else 0.0} : {self.types[0]}
          %p = tensor.pad %x low{self.pads} high{self.pads} {{
          ^bb0({indices}):
            tensor.yield %pad : {self.types[0]}
          }} : {x} to {p}
          %y = linalg.{self.op} {{strides = dense<{self.strides}> : {vector},
                                  dilations = dense<{self.dilations}> : {vector}}}
              ins(%p, %w{zeros} : {p}, {w}{zero_types}) outs(%init : {y}) -> {y}
          return %y : {y}
        }}"""

    def draw(self, rng):
        pairs = zip(self.shapes, self.types, strict=True)
        return [rng.integers(-4, 5, shape).astype(TYPES[dtype]) for shape, dtype in pairs]

    def expect(self, x, w, init):
        x, w = x.astype(float), w.astype(float) + 2 * self.is_integer
        x = np.pad(x, [(n, n) for n in self.pads], constant_values=self.is_integer)
        windows = np.lib.stride_tricks.sliding_window_view(x, self.spans, self.axes)
        steps = dict(zip(self.axes, self.strides, strict=True))
        steps = [steps.get(i, 1) for i in range(x.ndim)] + self.dilations
        windows = windows[*(slice(None, None, step) for step in steps)] - 3 * self.is_integer
        formula = f"{self.names[0].lower()}{self.taps},{self.names[1]}->{self.names[2]}"
        return init + np.einsum(formula, windows, w, optimize=True)

    def check(self, rng, function):
        operands = self.draw(rng)
        np.testing.assert_array_equal(function(*operands), self.expect(*operands))


@pytest.mark.parametrize("op", OPS)
def test_named_op(rng, op):
    number = list(OPS).index(op)
    layer = Convolution(op, ["f32", "bf16", "f16"][number % 3])
    module = mp.compile(layer.write(is_static=number % 2 == 0))
    assert not module.remarks
    layer.check(rng, module.f)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("conv_2d_nchw_fchw", "f32"),
        ("conv_2d_nchw_fchw", "bf16"),
        ("conv_2d_nhwc_fhwc_q", "i8"),
        ("depthwise_conv_2d_nchw_chw", "f32"),
    ],
)
def test_many_bands_long_sums_and_empty_operands(rng, op, dtype):
    function = mp.compile(Convolution(op, dtype).write(is_static=False)).f
    cases = [{"H": 40, "W": 90, "c": 70}, {"c": 470, "f": 5}, {"c": 1, "t": 1, "u": 1}]
    for sizes in [*cases, {"c": 0}, {"n": 0}, {"f": 0}, {"W": 0, "u": 2}]:
        for threads in (1, 3):
            mp.set_num_threads(threads)
            Convolution(op, dtype, **sizes).check(rng, function)


def test_aligned_arrays_are_read_and_written_in_place(rng):
    """Or not, where a start or a stride forbids it."""
    x, w = "tensor<?x?x?x?xf32>", "tensor<3x3x?xf32>"
    function = mp.compile(f"""func.func @f(%x: {x}, %w: {w}, %like: {x}) -> {x} {{
      %zero = arith.constant 0.0 : f32
      %zeros = linalg.fill ins(%zero : f32) outs(%like : {x}) -> {x}
      %y = linalg.depthwise_conv_2d_nhwc_hwc {{strides = dense<[2, 1]> : vector<2xi64>}}
          ins(%x, %w : {x}, {w}) outs(%zeros : {x}) -> {x}
      return %y : {x}
    }}""").f
    mp.set_num_threads(3)
    for side, channels, shift in [(40, 192, 0), (4, 64, 0), (40, 64, 1), (21, 80, 0)]:
        memory = rng.integers(-4, 5, 2 * side * side * 192 + 32).astype(np.float32)
        first = -memory.ctypes.data % 64 // 4 + shift
        image = memory[first:][: len(memory) - 32].reshape(2, side, side, 192)[..., :channels]
        filters = rng.integers(-4, 5, (3, 3, channels)).astype(np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (1, 2))[:, ::2]
        expected = np.einsum("nhwctu,tuc->nhwc", windows, filters)
        np.testing.assert_array_equal(function(image, filters, expected), expected)
        with_gaps = np.zeros(np.add(expected.shape, [0, 1, 1, 0]), np.float32)
        function(image, filters, expected, out=with_gaps[:, :-1, :-1])
        np.testing.assert_array_equal(with_gaps, np.pad(expected, [(0, 0), (0, 1), (0, 1), (0, 0)]))


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_bits_depend_on_no_size_layout_or_thread(rng, dtype):
    layer = Convolution("conv_2d_nchw_fchw", dtype, c=231, f=3, H=5, W=9)
    x, w, init = (normal(rng, *pair) for pair in zip(layer.shapes, layer.types, strict=True))
    # These products would be flushed by an instruction that took them unchecked.
    x[1] *= TYPES[dtype](2.0**-126)
    init[1] = 0
    function = mp.compile(layer.write(is_static=False)).f
    expected = function.check(x, w, init)
    mp.set_num_threads(3)
    assert_same_bits(mp.compile(layer.write()).f(x, w, init), expected)
    assert_same_bits(function(x[1:], w, init[1:]), expected[1:])
    with_gaps = np.concatenate([w, w], axis=2)[:, :, :3]
    assert_same_bits(function(x, with_gaps, init), expected)


@pytest.mark.parametrize(
    ("op", "dtype", "kind", "sector_use"),
    [
        ("conv_2d_nhwc_fhwc", "f16", "mma", 1),
        ("conv_2d_nhwc_fhwc_q", "i8", "mma", 1),
        # A stride of 2 leaves half of each sector to the next tap.
        ("conv_1d_ncw_fcw", "bf16", "mma", 0.4),
        ("conv_1d_nwc_wcf", "f32", "fma", 1),
        ("depthwise_conv_2d_nhwc_hwc_q", "i8", "depthwise", 1),
    ],
)
def test_on_the_simulated_gpu(rng, tmp_path, monkeypatch, op, dtype, kind, sector_use):
    """Loads are coalesced, and none of the tiles that a call may choose spills."""
    monkeypatch.setenv("MP_DUMP_DIR", str(tmp_path))
    layer = Convolution(op, dtype, n=1, c=32, f=32, H=3, W=64)
    function = mp.compile(layer.write(is_static=False), gpu.TARGET).f
    (ptx,) = tmp_path.glob("*.ptx")
    assert_clean(ptx.read_text(), "sm_80")
    _, counts = gpu.launched(lambda: layer.check(rng, function))
    assert gpu.get_kinds(counts) == [kind]
    sites = [site for site in counts.sites if site.global_requests]
    assert sum(site.bytes for site in sites) >= sector_use * 32 * sum(s.sectors for s in sites)
