// Operations that sum products over one dimension.

#ifndef MP_DIALECT_MP_IR_CONTRACTIONOPS_TD
#define MP_DIALECT_MP_IR_CONTRACTIONOPS_TD

include "mp/Dialect/MP/IR/Constraints.td"
include "mp/Dialect/MP/IR/MPTypes.td"

class MP_ContractionOp<string mnemonic> : MP_ConstrainedOp<mnemonic, [
    NoMemoryEffect,
    MP_SpeculatableIfStatic,
    InferShapedTypeOpAdaptor,
    MP_ReifiesShapes]> {
  dag contractionAttributes = (ins
    MP_AccumulatorAttr:$acc,
    UnitAttr:$reassociate,
    UnitAttr:$flush_subnormals
  );
  let results = (outs MP_StorageTensor:$result);
}

def MP_MatmulOp : MP_ContractionOp<"matmul"> {
  let summary = "Matrix product with an explicit accumulator";
  let description = [{
    ```
    result[..., m, n] = narrow(sum_k acc(lhs[..., m, k]) * acc(rhs[..., k, n])
                               + acc(bias[n]))
    ```

    Ranks follow NumPy. Batch dimensions broadcast, also where a dynamic size turns
    out to be 1. A 1-D `lhs` is one row and a 1-D `rhs` is one column, and the result
    lacks that dimension. With K = 0 the result is the bias, or zeros. `transpose_a`
    and `transpose_b` swap the last two dimensions of an operand.

    The sum takes the [blocked order](numerics.md#the-blocked-order), or is one chain
    if `acc` has 16 bits. `reassociate` lets the order depend on the other sizes.
    `flush_subnormals` allows instructions that flush subnormals to zero.

    Constraints:

    - (C1) `acc` holds every value of `lhs`, `rhs` and `bias` exactly.
    - (C2) Each operand has rank 1 or more, and 2 or more if it is transposed.
    - (C3) The operands agree on K.
    - (C4) Batch sizes, aligned from the right, are equal or 1.
    - (C5) `bias` has shape `[N]`.
    - (C6) The result has the shape that follows from the operands.

    ```mlir
    %c = mp.matmul %a, %b acc f32 transpose_b
        : tensor<?x768xf16>, tensor<3072x768xf16> -> tensor<?x3072xf16>
    ```
  }];
  let arguments = !con((ins
    MP_StorageTensor:$lhs,
    MP_StorageTensor:$rhs,
    Optional<MP_StorageTensor>:$bias,
    UnitAttr:$transpose_a,
    UnitAttr:$transpose_b
  ), contractionAttributes);
  let assemblyFormat = [{
    $lhs `,` $rhs (`,` $bias^)? `acc` $acc
    oilist(`transpose_a` $transpose_a | `transpose_b` $transpose_b |
           `reassociate` $reassociate | `flush_subnormals` $flush_subnormals)
    attr-dict `:` type($lhs) `,` type($rhs) (`,` type($bias)^)? `->` type($result)
  }];
}

def MP_LinearOp : MP_ContractionOp<"linear"> {
  let summary = "Linear layer with packed weights";
  let description = [{
    ```
    result[..., n] = narrow(f(sum_k acc(input[..., k]) * acc(weights[n, k])
                              + acc(bias[n])))
    ```

    The input is never narrowed. The weights are floats, or integers with scales,
    whose values are f32. A target may take a scale out of a part of the sum, in
    an order that depends on K, the types and the target. `f` is the optional activation, evaluated in
    `acc`, or in f32 if `acc` is narrower:

    | activation  | `f(x)` |
    | ----------- | ------ |
    | `relu`      | `max(x, 0)`; NaN stays NaN |
    | `gelu`      | `x/2 * (1 + erf(x / sqrt(2)))` |
    | `gelu_tanh` | `x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 * x^3)))` |
    | `silu`      | `x / (1 + exp(-x))` |

    `reassociate` and `flush_subnormals` are as in `mp.matmul`.

    Constraints:

    - (C1) `acc` holds every value of `input`, `weights` and `bias` exactly.
    - (C2) `input` has rank 1 or more.
    - (C3) `input` and `weights` agree on K.
    - (C5) `bias` has shape `[N]`.
    - (C6) The result has the shape of `input`, with N in place of K.

    ```mlir
    %y = mp.linear %x, %w, %b acc f32 activation gelu
        : tensor<?x768xf32>, !mp.packed<3072x768xf16, panel16_v1>, tensor<3072xf32>
        -> tensor<?x3072xf32>
    ```
  }];
  let arguments = !con((ins
    MP_StorageTensor:$input,
    MP_PackedType:$weights,
    Optional<MP_StorageTensor>:$bias,
    OptionalAttr<MP_ActivationAttr>:$activation
  ), contractionAttributes);
  let assemblyFormat = [{
    $input `,` $weights (`,` $bias^)? `acc` $acc
    oilist(`activation` custom<Activation>($activation) |
           `reassociate` $reassociate | `flush_subnormals` $flush_subnormals)
    attr-dict `:` type($input) `,` qualified(type($weights))
    (`,` type($bias)^)? `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// K, which is static if it is so in either operand.
    int64_t getK();
  }];
}

#endif // MP_DIALECT_MP_IR_CONTRACTIONOPS_TD
