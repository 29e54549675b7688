// Passes that convert the mp dialect.

#ifndef MP_CONVERSION_PASSES_TD
#define MP_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

// What the lowerings and their guards may create. Lowering.h includes these.
defvar loweringDialects = [
  "::mlir::arith::ArithDialect",
  "::mlir::bufferization::BufferizationDialect",
  "::mlir::cf::ControlFlowDialect",
  "::mlir::func::FuncDialect",
  "::mlir::linalg::LinalgDialect",
  "::mlir::math::MathDialect",
  "::mlir::memref::MemRefDialect",
  "::mlir::mp::MPDialect",
  "::mlir::scf::SCFDialect",
  "::mlir::tensor::TensorDialect"
];

def ToLinalgPass : Pass<"mp-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lower mp ops to linalg on tensors";
  let description = [{
    The output has upstream dialects only, and runs on stock MLIR.

    - A contraction becomes a `linalg.generic` that sums in the accumulator
      type, and a second one for the bias, the activation and the one rounding.
    - A norm, softmax or a gradient of one becomes a `linalg.generic` for each
      reduction, for each value that a row shares, and for each result. Several
      normalized dimensions are collapsed into one. If two of them are dynamic,
      MLIR 22's `expand-strided-metadata` crashes on the reshape of the result,
      so only the pipelines of `mp` can run that case.
    - A cast becomes one `linalg.generic`, with integer arithmetic wherever LLVM
      lacks the conversion or would round it in another way. Other ops spell fp8
      conversions as `arith.extf` and `arith.truncf`, for which stock MLIR needs
      `convert-arith-to-apfloat`.
    - A quantized product sums `(a - a_zero_point) * (b - b_zero_point)` in the same
      way. The second generic adds the bias, scales, rounds and clamps.
    - An embedding op becomes its checks, and then `scf.parallel` loops over bags
      or rows, whose bodies are linalg on one row of a memref. Sorting is a call to
      a private function, which back ends may replace.
    - Attention becomes an `scf.forall` over heads and blocks of queries, and in it
      a loop over tiles of keys with a running maximum and sum. Each step is linalg
      on tensors of the tile's size. Its gradient has the products of `mp-decompose`.
      With a boolean mask or `causal`, loops redo a product without the
      [hidden pairs](attention.md#hidden-keys) if its result is not finite.
    - A slice of state becomes a `memref.subview`, which is written by
      `bufferization.materialize_in_destination` and read by `to_tensor`.
    - Packed weights become their parts, also in signatures.
      Packing of constants is folded first.
    - Reading packed weights, and broadcasting a dynamic batch size, is a
      `linalg.generic` that gathers. Back ends do not materialize it.
    - Each constraint on a dynamic size, or on the values of a zero point, a scale
      or an epsilon, becomes a `cf.assert`.
    - A warning is a call to an empty private function, which back ends replace.
  }];
  let options = [
    Option<"tileAttention", "tile-attention", "bool", "true",
           "Whether attention is a loop over tiles, or as in mp-decompose">
  ];
  let dependentDialects = loweringDialects;
}

def CheckRangesPass : Pass<"mp-check-ranges", "::mlir::func::FuncOp"> {
  let summary = "Check on entry the ranges that arguments declare";
  let description = [{
    Each argument with [`mp.range`](audit.md#declared-ranges) is read once, and a
    `cf.assert` fails if a value lies outside its range or is NaN. Run it before
    `mp-to-linalg`, which drops the range of packed weights.
  }];
  let dependentDialects = loweringDialects;
}

def DecomposePass : Pass<"mp-decompose"> {
  let summary = "Rewrite attention, the norms and softmax into primitive ops";
  let description = [{
    Each step in the formula of `mp.layer_norm`, `mp.rms_norm`, `mp.softmax` and
    their gradients becomes a `linalg.generic` whose body is one op: a cast, an
    elementwise op, or the sum or maximum of a reduction. Each constraint on a
    dynamic size or a scalar becomes a `cf.assert`. Other `mp` ops stay as they are.

    The formulas are those of `mp-to-linalg`, except that every product is
    rounded. A bf16 or f16 result of the two forms differs by at most one unit in
    its last place, unless it is the small difference of large terms.

    `mp.attention` and its gradient become `mp.matmul` ops, with a softmax in linalg
    between them that holds all scores at once. Shared heads of keys and values are
    repeated. The gradient for a dynamic number of heads has a reshape with two
    dynamic sizes, which only the pipelines of `mp` can run.

    With a boolean mask or `causal`, the products read zeros in place of infinities
    and NaN, and a `linalg.generic` with a loop in its body puts back those that
    [are not hidden](attention.md#hidden-keys). Nothing outside it branches on data.
  }];
  let dependentDialects = loweringDialects;
}

def FuseQuantizedPass : Pass<"mp-fuse-quantized"> {
  let summary = "Turn dequantize, matmul, quantize into one quantized matmul";
  let description = [{
    An `mp.matmul` of two `mp.dequantize` results becomes an
    `mp.quantized_matmul` with a float result. If its only user is an
    `mp.quantize` per tensor, the result is requantized instead, with the scale
    `a_scale * b_scale / out_scale`, formed in f32 as ONNX forms it.

    **This changes results**, so no pipeline runs it: the sum becomes exact, and
    the operands are no longer rounded to floats.

    The accumulator is i32 if that is safe for any zero points, and else i64.
    With 8-bit operands and a dynamic K it is i32, so that a call with too long
    a K is refused.

    A product stays as it is, with a remark, if it has a bias, an f64 type, an
    operand of i32 or unsigned i16, or parameters that vary along another
    dimension than the rows of `lhs` or the columns of `rhs`. A scale per row
    cannot be requantized, so that `mp.quantize` stays.

    An `mp.conv` becomes one on integers in the same way. The parameters of its
    input must be one value, and those of its filter may vary along F. It is
    requantized if it has no activation, or `relu` and a constant positive scale.
  }];
  let dependentDialects = loweringDialects;
}

#endif // MP_CONVERSION_PASSES_TD
