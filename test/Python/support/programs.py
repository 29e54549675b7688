"""Small programs of every op family, and the tools that transform and check them.

A capital letter in a type is a size, which `Program.write` makes static or dynamic.
"""

import re
import subprocess
from dataclasses import dataclass

from processes import BUILD

# Only right as they are: one that broadcasts, and the sides of a kernel, an image and a result.
FIXED_SIZES = {"I": 1, "R": 3, "W": 9, "O": 5}
SIZES = {"B": 3, "H": 2, "M": 7, "N": 40, "K": 32, **FIXED_SIZES}
_SIZE = re.compile(r"(?<=[<x])[A-Z](?=x)")


def call(tool, *arguments, text=None):
    command = [BUILD / "bin" / tool, *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=600)


def mp_opt(text, *flags):
    done = call("mp-opt", *flags, text=text)
    assert done.returncode == 0, done.stderr
    return done.stdout


@dataclass(frozen=True)
class Program:
    arguments: str
    body: str
    """One op a line. The last one's results are returned."""

    def write(self, sizes=SIZES, dynamic=""):
        last = self.body.strip().splitlines()[-1]
        names, types = last.split("=")[0], last.split("->")[-1]
        text = f"func.func @f({self.arguments}) -> ({types}) {{{self.body}\n"
        text += f"return {names} : {types}\n}}\n"
        return _SIZE.sub(lambda size: "?" if size[0] in dynamic else str(sizes[size[0]]), text)

    def check(self, transformed, directory, sizes=SIZES, dynamic=""):
        """Runs `transformed` against the interpreter on this program. Returns the remarks."""
        source = directory / "source.mlir"
        source.write_text(self.write(sizes, dynamic))
        flags = []
        for argument in self.arguments.split("%")[1:]:
            shape = re.search(r"<((?:\w+?x)+)", argument)
            dims = [str(sizes.get(dim, dim)) for dim in shape[1].split("x")[:-1]] if shape else "_"
            flags += ["--shape", "x".join(dims)]
        done = call("mp-run", "-", "--check-against", source, *flags, text=transformed)
        assert done.returncode == 0, done.stderr
        assert "check passed" in done.stdout
        return done.stderr


def _single(op, result, **operands):
    """An op whose operands are the arguments. `{a}` in `op` is the type of `%a`."""
    arguments = ", ".join(f"%{name}: {type_}" for name, type_ in operands.items())
    names = ", ".join(f"%r{i}" for i in range(result.count("tensor<")))
    return Program(arguments, f"\n{names} = mp.{op.format(**operands)} -> {result}")


PROGRAMS = {
    "matmul": _single(
        "matmul %a, %b, %c acc f32 : {a}, {b}, {c}",
        "tensor<MxNxf16>",
        a="tensor<MxKxf16>",
        b="tensor<KxNxf16>",
        c="tensor<Nxf16>",
    ),
    "broadcast": _single(
        "matmul %a, %b acc f32 transpose_a transpose_b : {a}, {b}",
        "tensor<BxHxMxNxf32>",
        a="tensor<BxIxKxMxbf16>",
        b="tensor<HxNxKxbf16>",
    ),
    "vector": _single(
        "matmul %a, %b acc f16 : {a}, {b}",
        "tensor<BxNxf16>",
        a="tensor<Kxf16>",
        b="tensor<BxKxNxf16>",
    ),
    "linear": _single(
        "linear %x, %w, %b acc f32 activation relu : {x}, {w}, {b}",
        "tensor<MxNxf32>",
        x="tensor<MxKxf32>",
        w="!mp.packed<NxKxf16, panel16_v1>",
        b="tensor<Nxf32>",
    ),
    "linear_i4": Program(
        "%x: tensor<MxKxf32>, %w: tensor<NxKxf32>",
        """
        %p = mp.pack_weights %w : tensor<NxKxf32> -> !mp.packed<NxKxi4, word16_v1, group 16>
        %y = mp.linear %x, %p acc f32 : tensor<MxKxf32>, \
            !mp.packed<NxKxi4, word16_v1, group 16> -> tensor<MxNxf32>""",
    ),
    "quantized": _single(
        "quantized_matmul %a, %b acc i32 unsigned_a a_zero_point(%za : {za}) "
        "b_zero_point(%zb : {zb}) scale(%s : {s}) row_scale(%r : {r}) : {a}, {b}",
        "tensor<BxMxNxf32>",
        a="tensor<BxMxKxi8>",
        b="tensor<KxNxi8>",
        za="tensor<BxMxi8>",
        zb="tensor<Nxi8>",
        s="tensor<Nxf32>",
        r="tensor<Mxf32>",
    ),
    "quantized_packed": Program(
        "%x: tensor<MxKxf32>, %w: tensor<NxKxi8>, %z: i8, %b: tensor<Nxi32>",
        """
        %s = arith.constant 0.01 : f32
        %a = mp.quantize %x scale(%s : f32) : tensor<MxKxf32> -> tensor<MxKxi8>
        %p = mp.pack_weights %w : tensor<NxKxi8> -> !mp.packed<NxKxi8, word16_v1>
        %y = mp.quantized_matmul %a, %p, %b acc i32 a_zero_point(%z : i8) : tensor<MxKxi8>, \
            !mp.packed<NxKxi8, word16_v1>, tensor<Nxi32> -> tensor<MxNxi32>""",
    ),
    "conv": _single(
        "conv %x, %w, %b acc f32 stride [2, 1] padding [1, 1, 4, 0] dilation [1, 2] "
        "activation relu : {x}, {w}, {b}",
        "tensor<BxNxOxWxf16>",
        x="tensor<BxKxWxWxf16>",
        w="tensor<NxKxRxRxf16>",
        b="tensor<Nxf32>",
    ),
    "quantized_conv": _single(
        "conv %x, %w acc i32 stride [2] padding [0, 2] channels_last filter_channels_last "
        "unsigned_input input_zero_point(%z : {z}) scale(%s : {s}) : {x}, {w}",
        "tensor<BxOxNxf32>",
        x="tensor<BxWxKxi8>",
        w="tensor<NxRxKxi8>",
        z="i8",
        s="tensor<Nxf32>",
    ),
    "quantize": _single(
        "quantize %x scale(%s : {s}) zero_point(%z : {z}) axis 1 : {x}",
        "tensor<MxNxi8>",
        x="tensor<MxNxf32>",
        s="tensor<Nxf32>",
        z="tensor<Nxi8>",
    ),
    "dequantize": _single(
        "dequantize %x scale(%s : {s}) axis 0 : {x}",
        "tensor<MxNxf16>",
        x="tensor<MxNxi8>",
        s="tensor<Mxf32>",
    ),
    "cast": _single(
        "cast %x rounding toward_zero : {x}", "tensor<MxNxf8E4M3FN>", x="tensor<MxNxf32>"
    ),
    "stochastic": _single(
        "cast %x rounding stochastic seed %s : {x}",
        "tensor<MxNxbf16>",
        x="tensor<MxNxf32>",
        s="i64",
    ),
    "layer_norm": _single(
        "layer_norm %x weight %g bias %b axis 1 epsilon 1.0e-5 acc f32 : {x}, {g}, {b}",
        "tensor<MxHxNxbf16>, tensor<Mxf32>, tensor<Mxf32>",
        x="tensor<MxHxNxbf16>",
        g="tensor<HxNxf32>",
        b="tensor<HxNxbf16>",
    ),
    "layer_norm_grad": Program(
        "%dy: tensor<MxNxf32>, %x: tensor<MxNxf32>, %g: tensor<Nxf32>",
        """
        %y, %m, %v = mp.layer_norm %x axis -1 epsilon 1.0e-5 acc f32 : tensor<MxNxf32> \
            -> tensor<MxNxf32>, tensor<Mxf32>, tensor<Mxf32>
        %dx, %dg, %db = mp.layer_norm_grad %dy, %x, %m, %v weight %g axis -1 epsilon 1.0e-5 \
            acc f32 : tensor<MxNxf32>, tensor<MxNxf32>, tensor<Mxf32>, tensor<Mxf32>, \
            tensor<Nxf32> -> tensor<MxNxf32>, tensor<Nxf32>, tensor<Nxf32>""",
    ),
    "rms_norm": _single(
        "rms_norm %x weight %g axis -1 epsilon 1.0e-6 acc f32 : {x}, {g}",
        "tensor<BxMxNxf16>",
        x="tensor<BxMxNxf16>",
        g="tensor<Nxf16>",
    ),
    "given_epsilon": Program(
        "%x: tensor<MxNxf32>",
        """
        %e = arith.constant 0.25 : f64
        %y = mp.rms_norm %x axis -1 epsilon %e acc f32 : tensor<MxNxf32> -> tensor<MxNxf32>""",
    ),
    "rms_norm_grad": _single(
        "rms_norm_grad %dy, %x weight %g axis -1 epsilon 1.0e-6 acc f32 : {dy}, {x}, {g}",
        "tensor<MxNxf32>, tensor<Nxf32>",
        dy="tensor<MxNxf32>",
        x="tensor<MxNxf32>",
        g="tensor<Nxf32>",
    ),
    "softmax": _single(
        "softmax %x axis 1 acc f32 : {x}", "tensor<BxMxNxf32>", x="tensor<BxMxNxf32>"
    ),
    "softmax_grad": _single(
        "softmax_grad %dy, %y axis -1 acc f32 : {dy}, {y}",
        "tensor<MxNxf32>",
        dy="tensor<MxNxf32>",
        y="tensor<MxNxf32>",
    ),
    "mlp": Program(
        "%x: tensor<MxKxf32>, %w: !mp.packed<NxKxf16, panel16_v1>, %b: tensor<Nxf16>, "
        "%v: tensor<NxKxi8>, %s: tensor<Kxf32>",
        """
        %h = mp.cast %x rounding nearest_even : tensor<MxKxf32> -> tensor<MxKxf16>
        %u = mp.linear %h, %w, %b acc f32 activation relu : tensor<MxKxf16>, \
            !mp.packed<NxKxf16, panel16_v1>, tensor<Nxf16> -> tensor<MxNxf16>
        %d = mp.dequantize %v scale(%s : tensor<Kxf32>) axis 1 : tensor<NxKxi8> -> tensor<NxKxf16>
        %y = mp.matmul %u, %d acc f32 : tensor<MxNxf16>, tensor<NxKxf16> -> tensor<MxKxf16>""",
    ),
    "fused_attention": _single(
        "attention %q, %k, %v mask %m causal acc f32 : {q}, {k}, {v}, {m}",
        "tensor<BxHxMxKxf16>, tensor<BxHxMxf32>",
        q="tensor<BxHxMxKxf16>",
        k="tensor<BxIxNxKxf16>",
        v="tensor<BxIxNxKxf16>",
        m="tensor<IxMxNxf32>",
    ),
    "attention_grad": _single(
        "attention_grad %dy, %q, %k, %v causal acc f32 : {dy}, {q}, {k}, {v}",
        "tensor<HxMxKxf32>, tensor<IxNxKxf32>, tensor<IxNxKxf32>",
        dy="tensor<HxMxKxf32>",
        q="tensor<HxMxKxf32>",
        k="tensor<IxNxKxf32>",
        v="tensor<IxNxKxf32>",
    ),
    "attention": Program(
        "%q: tensor<BxMxKxf16>, %k: tensor<BxNxKxf16>, %v: tensor<BxNxKxf16>",
        """
        %s = mp.matmul %q, %k acc f32 transpose_b : tensor<BxMxKxf16>, tensor<BxNxKxf16> \
            -> tensor<BxMxNxf32>
        %p = mp.softmax %s axis -1 acc f32 : tensor<BxMxNxf32> -> tensor<BxMxNxf32>
        %y = mp.matmul %p, %v acc f32 : tensor<BxMxNxf32>, tensor<BxNxKxf16> \
            -> tensor<BxMxKxf16>""",
    ),
}
