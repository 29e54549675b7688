// Operations that normalize each row of a tensor, and their gradients.

#ifndef MP_DIALECT_MP_IR_NORMOPS_TD
#define MP_DIALECT_MP_IR_NORMOPS_TD

include "mp/Dialect/MP/IR/Constraints.td"

def MP_RowOpInterface : OpInterface<"RowOpInterface"> {
  let cppNamespace = "::mlir::mp";
  let description = [{
    An op that sees its tensors as rows and columns. Its constraints, its
    lowering and the analyses all work from its signature.
  }];
  let methods = [
    InterfaceMethod<"The part that each operand and result plays.",
                    "::mlir::mp::RowSignature", "getSignature">
  ];
}

class MP_RowOp<string mnemonic, list<Trait> traits>
    : MP_ConstrainedOp<mnemonic, traits # [
        NoMemoryEffect,
        DeclareOpInterfaceMethods<ConditionallySpeculatable>,
        DeclareOpInterfaceMethods<MP_RowOpInterface>,
        MP_ReifiesShapes]> {
  dag rowAttributes = (ins SI64Attr:$axis, MP_AccumulatorAttr:$acc);
  string typesFormat = " `acc` $acc attr-dict `:` type(operands) `->` type(results)";
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::describe(::mlir::mp::Constraints &c) {
      return getSignature().describe(*this, c);
    }
    ::mlir::Speculation::Speculatability $cppClass::getSpeculatability() {
      return getSpeculatabilityWith(*this, getSignature().epsilon);
    }
  }];
}

// `trailing` holds the op's last parameter and then a run-time epsilon, each if
// there is one. A unit attribute stands for the latter. An operand group of its
// own would change the segment sizes that stored IR spells.
class MP_NormOp<string mnemonic, string lastParameter, list<Trait> traits>
    : MP_RowOp<mnemonic, traits> {
  dag normArguments = !con(
      (ins Variadic<AnyTypeOf<[F64, MP_FloatTensor]>>:$trailing),
      rowAttributes,
      (ins AnyAttrOf<[F64Attr, UnitAttr]>:$epsilon));
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// Null if the op has none.
    ::mlir::Value get}] # lastParameter # [{() {
      return findOfType<::mlir::TensorType>(getTrailing());
    }
    /// An f64 attribute, or an f64 value.
    ::mlir::OpFoldResult getMixedEpsilon() {
      if (::mlir::Value value = findOfType<::mlir::FloatType>(getTrailing()))
        return value;
      return getEpsilon();
    }
  }];
}

def MP_LayerNormOp : MP_NormOp<"layer_norm", "Bias", [AttrSizedOperandSegments,
                                                      InferShapedTypeOpAdaptor]> {
  let summary = "Layer normalization, with its statistics";
  let description = [{
    A row is the N elements of the dimensions from `axis` on, and `avg(v)` is
    `sum(v) / N` over a row. All arithmetic is in `acc`, to which `epsilon` is
    rounded:

    ```
    m        = avg(x)
    d        = x - m
    c        = avg(d)
    mean     = m + c
    variance = max(avg(d * d) - c * c, 0)
    y        = narrow((d - c) * (1 / sqrt(variance + epsilon)) * weight + bias)
    ```

    `c` is zero in exact arithmetic. It removes the rounding error of `m`, which
    would swamp a row whose spread is small beside its mean. A row that is
    empty, or holds an infinity or a NaN, has NaN in every result. Nothing
    guards `sum(x)` and `sum(d * d)` from overflow: values beyond 1e17 may need
    `acc f64`.

    `epsilon` is a number, or an f64 value as in `epsilon %eps`, whose type is not
    listed. Both give the same bits. A value is checked when the kernel is called.

    The target chooses the order of a sum, from its length and the types alone,
    and may fuse a product with the addition that takes it.

    Constraints:

    - (C1) `acc` is f32 or f64, and holds every value of the operands exactly.
      In 16 bits, the sums would stall after a few hundred elements.
    - (C2) `axis` is a dimension of `x`. A negative one counts from the end.
    - (C3) `epsilon` is zero, or positive and finite once rounded to `acc`.
    - (C4) `y` has the shape of `x`.
    - (C5) `mean` and `variance` have shape `x.shape[:axis]` and type `acc`.
    - (C6) `weight` and `bias` each have shape `x.shape[axis:]` or `[N]`, and the
      element type of `x` or f32.

    ```mlir
    %y, %mean, %variance = mp.layer_norm %x weight %g bias %b
        axis -1 epsilon 1.0e-5 acc f32
        : tensor<?x768xbf16>, tensor<768xf32>, tensor<768xf32>
        -> tensor<?x768xbf16>, tensor<?xf32>, tensor<?xf32>
    ```
  }];
  let arguments = !con((ins
    MP_FloatTensor:$x,
    Optional<MP_FloatTensor>:$weight
  ), normArguments);
  let results = (outs
    MP_FloatTensor:$y,
    MP_FloatTensor:$mean,
    MP_FloatTensor:$variance
  );
}

// The operands do not say which of its two shapes a parameter's gradient has,
// so the gradients of the norms infer no types.
def MP_LayerNormGradOp : MP_NormOp<"layer_norm_grad", "Weight", []> {
  let summary = "Gradients of layer normalization";
  let description = [{
    `mean` and `variance` are the results of `mp.layer_norm`, which also defines
    rows, `avg` and the order of a sum. All arithmetic is in `acc`:

    ```
    r       = 1 / sqrt(variance + epsilon)
    h       = (x - mean) * r
    u       = dy * weight
    dx      = narrow(r * (u - avg(u) - h * avg(u * h)))
    dweight = narrow(sum_rows(dy * h))
    dbias   = narrow(sum_rows(dy))
    ```

    An absent weight is 1. With no rows, `dweight` and `dbias` are zeros.

    Constraints:

    - (C1) to (C3) are those of `mp.layer_norm`.
    - (C4) `dy` and `dx` have the shape of `x`.
    - (C5) `mean` and `variance` have shape `x.shape[:axis]` and type `acc`.
    - (C6) `weight`, `dweight` and `dbias` each have shape `x.shape[axis:]` or
      `[N]`, and the element type of `x` or f32.

    ```mlir
    %dx, %dg, %db = mp.layer_norm_grad %dy, %x, %mean, %variance weight %g
        axis -1 epsilon 1.0e-5 acc f32
        : tensor<?x768xbf16>, tensor<?x768xbf16>, tensor<?xf32>, tensor<?xf32>, tensor<768xf32>
        -> tensor<?x768xbf16>, tensor<768xf32>, tensor<768xf32>
    ```
  }];
  let arguments = !con((ins
    MP_FloatTensor:$dy,
    MP_FloatTensor:$x,
    MP_FloatTensor:$mean,
    MP_FloatTensor:$variance
  ), normArguments);
  let results = (outs
    MP_FloatTensor:$dx,
    MP_FloatTensor:$dweight,
    MP_FloatTensor:$dbias
  );
}

def MP_RmsNormOp : MP_NormOp<"rms_norm", "Weight", [MP_InfersShapeOf<"X">]> {
  let summary = "Root-mean-square normalization";
  let description = [{
    Rows, `avg` and the order of a sum are as in `mp.layer_norm`. All arithmetic
    is in `acc`:

    ```
    y = narrow(x * (1 / sqrt(avg(x * x) + epsilon)) * weight)
    ```

    Constraints:

    - (C1) to (C3) are those of `mp.layer_norm`.
    - (C4) `y` has the shape of `x`.
    - (C6) `weight` has shape `x.shape[axis:]` or `[N]`, and the element type of
      `x` or f32.

    ```mlir
    %y = mp.rms_norm %x weight %g axis -1 epsilon 1.0e-6 acc f32
        : tensor<?x4096xbf16>, tensor<4096xbf16> -> tensor<?x4096xbf16>
    ```
  }];
  let arguments = !con((ins MP_FloatTensor:$x), normArguments);
  let results = (outs MP_FloatTensor:$y);
}

def MP_RmsNormGradOp : MP_NormOp<"rms_norm_grad", "Weight", []> {
  let summary = "Gradients of root-mean-square normalization";
  let description = [{
    Rows, `avg` and the order of a sum are as in `mp.layer_norm`. All arithmetic
    is in `acc`:

    ```
    r       = 1 / sqrt(avg(x * x) + epsilon)
    h       = x * r
    u       = dy * weight
    dx      = narrow(r * (u - h * (r * avg(u * x))))
    dweight = narrow(sum_rows(dy * h))
    ```

    An absent weight is 1. With no rows, `dweight` is zeros.

    Constraints:

    - (C1) to (C3) are those of `mp.layer_norm`.
    - (C4) `dy` and `dx` have the shape of `x`.
    - (C6) `weight` and `dweight` each have shape `x.shape[axis:]` or `[N]`, and
      the element type of `x` or f32.

    ```mlir
    %dx, %dg = mp.rms_norm_grad %dy, %x weight %g axis -1 epsilon 1.0e-6 acc f32
        : tensor<?x4096xbf16>, tensor<?x4096xbf16>, tensor<4096xbf16>
        -> tensor<?x4096xbf16>, tensor<4096xf32>
    ```
  }];
  let arguments = !con((ins MP_FloatTensor:$dy, MP_FloatTensor:$x),
                       normArguments);
  let results = (outs MP_FloatTensor:$dx, MP_FloatTensor:$dweight);
}

def MP_SoftmaxOp : MP_RowOp<"softmax", [MP_InfersShapeOf<"X">]> {
  let summary = "Softmax along one dimension";
  let description = [{
    A row runs along `axis` alone. All arithmetic is in `acc`:

    ```
    e = exp(x - max(x))
    y = narrow(e * (1 / sum(e)))
    ```

    An element of -inf gives exactly 0. A row that holds nothing else, or holds
    +inf or a NaN, is NaN throughout. `exp` is within 2 units in the last place,
    and the order of the sum is as in `mp.layer_norm`.

    Constraints:

    - (C1) and (C2) are those of `mp.layer_norm`.
    - (C4) `y` has the shape of `x`.

    ```mlir
    %y = mp.softmax %x axis -1 acc f32 : tensor<12x?x?xbf16> -> tensor<12x?x?xbf16>
    ```
  }];
  let arguments = !con((ins MP_FloatTensor:$x), rowAttributes);
  let results = (outs MP_FloatTensor:$y);
  let assemblyFormat = "$x `axis` $axis" # typesFormat;
}

def MP_SoftmaxGradOp : MP_RowOp<"softmax_grad", [MP_InfersShapeOf<"Y">]> {
  let summary = "Gradient of softmax";
  let description = [{
    `y` is the result of `mp.softmax`, which also defines rows and the order of
    the sum. All arithmetic is in `acc`:

    ```
    dx = narrow(y * (dy - sum(dy * y)))
    ```

    Constraints:

    - (C1) and (C2) are those of `mp.layer_norm`, with `y` for `x`.
    - (C4) `dy` and `dx` have the shape of `y`.

    ```mlir
    %dx = mp.softmax_grad %dy, %y axis -1 acc f32
        : tensor<?x?xbf16>, tensor<?x?xbf16> -> tensor<?x?xbf16>
    ```
  }];
  let arguments = !con((ins MP_FloatTensor:$dy, MP_FloatTensor:$y),
                       rowAttributes);
  let results = (outs MP_FloatTensor:$dx);
  let assemblyFormat = "$dy `,` $y `axis` $axis" # typesFormat;
}

#endif // MP_DIALECT_MP_IR_NORMOPS_TD
