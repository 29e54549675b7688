// Passes for a compiler that hosts the dialect.

#ifndef MP_TRANSFORMS_PASSES_TD
#define MP_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def DropGuardsPass : Pass<"mp-drop-guards"> {
  let summary = "Erase each `cf.assert` that is proved to hold";
  let description = [{
    What only computed its condition goes too, such as a scan of a tensor. The
    proofs trust [declared ranges](audit.md#declared-ranges), so a caller that breaks
    one is no longer stopped, unless `mp-check-ranges` has run: its asserts stay.
  }];
}

def NarrowIndicesPass : Pass<"mp-narrow-indices"> {
  let summary = "Go from 64 bits to i32 where that is proved to change nothing";
  let description = [{
    - An `mp` op with `index i64` gets `index i32` if all its indices fit.
    - An `arith` op on i64 or `index` is computed in i32 if its operands and its
      result fit. A chain of them has casts only at its ends.

    Signatures stay as they are. The proofs trust
    [declared ranges](audit.md#declared-ranges), and assume nothing of dynamic sizes.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def RaiseFromLinalgPass : Pass<"mp-raise-from-linalg"> {
  let summary = "Turn linalg contractions into `mp.matmul` and `mp.quantized_matmul`";
  let description = [{
    Takes any linalg op on tensors, named or generic, that sums products of two
    operands over one loop. The type of its destination becomes the accumulator.

    - Extensions and transposes before the op, extensions inside it, and one
      truncation after it are folded in. A truncation of an operand becomes an
      `mp.cast`. No rounding is added or lost, so a later bias add stays outside.
    - An initial value other than zero is added last, as the bias if it is one
      row. Linalg leaves the order of a sum open, but a 16-bit sum depends on it so
      much that such an op stays as it is.
    - Integer sums wrap in linalg. One that cannot be proved to fit i32 is
      computed in i64 and truncated. A zero point that may lie outside the range
      of its operand is applied to the result, through the other operand's sums.

    Other ops stay as they are, among them those that round each product to a
    narrower type than the sum's, and those that reduce several loops.
  }];
  let options = [
    Option<"refuseOverflow", "refuse-overflow", "bool", "false",
           "Keep `acc i32` for a dynamic K, and fail a call whose sum could wrap">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::mp::MPDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def SelectPrecisionPass : Pass<"mp-select-precision", "::mlir::ModuleOp"> {
  let summary = "Store constant weights in the smallest type that meets an error budget";
  let description = [{
    Gives the constant packed weights of each `mp.linear` and `mp.conv` the smallest
    storage type for which each element of its result is provably within `budget` of
    the exact result with the weights that it had. **This changes results.** A remark
    at each such op gives the choice and its bound, or the reason for none.

    The types are i4 and i8, each `per_channel` or with `group` 128 or 32, and the
    floats of 8 and 16 bits. One that `acc` cannot hold, or that would clamp a
    weight, is passed over, and no weights grow. Shared weights must meet the
    budget in each of their uses.

    The bound adds what the changes of the actual weights can do to an input in its
    range, and the error of the arithmetic on any target. Ranges come from the
    [range analysis](audit.md), so arguments mostly need an `mp.range`. That holds behind
    a layer norm too, whose result can be large where the mean of a row dwarfs its
    spread. The budget is for each op alone: errors are not followed from one
    op to the next.
  }];
  let options = [
    Option<"budget", "budget", "double", "0",
           "The largest absolute error of an element of a result">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def WidenAccumulatorsPass : Pass<"mp-widen-accumulators"> {
  let summary = "Accumulate every f16 or bf16 contraction and sum in f32";
  let description = [{
    Torch-TensorRT's `use_fp32_acc` for any module. Each result keeps its type,
    and is rounded to it once. **This changes results.**

    - An `mp` op with `acc f16` or `acc bf16` gets `acc f32`.
    - A linalg op that adds into a 16-bit destination, on tensors or memrefs, adds
      into an f32 copy of it, and the products that it adds are not rounded. That
      covers matmuls, convolutions, sum pooling, `linalg.reduce` and generics.
    - A 16-bit `linalg.softmax` is computed in f32.

    Other reductions, and sums in f32, f64 or integers, stay as they are. So a
    second run changes nothing.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

#endif // MP_TRANSFORMS_PASSES_TD
