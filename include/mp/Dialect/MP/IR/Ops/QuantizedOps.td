// Integer products and quantization.

#ifndef MP_DIALECT_MP_IR_QUANTIZEDOPS_TD
#define MP_DIALECT_MP_IR_QUANTIZEDOPS_TD

include "mp/Dialect/MP/IR/Constraints.td"
include "mp/Dialect/MP/IR/MPTypes.td"

def MP_Integer : AnyTypeOf<[I8, I16, I32, I64], "i8, i16, i32 or i64",
                           "::mlir::IntegerType">;
def MP_IntegerParameter : AnyTypeOf<[MP_Integer, RankedTensorOf<[MP_Integer]>],
    "scalar or tensor of i8, i16, i32 or i64">;
def MP_ScaleParameter : AnyTypeOf<[MP_Float, MP_FloatTensor],
    "scalar or tensor of f16, bf16, f32 or f64">;
def MP_QuantizedTensor : RankedTensorOf<[I8, I16]>;

// Not speculatable: bad sizes or parameters fail the kernel.
class MP_QuantizedOp<string mnemonic, list<Trait> traits>
    : MP_ConstrainedOp<mnemonic, traits # [NoMemoryEffect, MP_ReifiesShapes]>;

def MP_QuantizedMatmulOp : MP_QuantizedOp<"quantized_matmul", [
    AttrSizedOperandSegments, InferShapedTypeOpAdaptor]> {
  let summary = "Exact matrix product of integers";
  let description = [{
    ```
    sum[..., m, n] = sum_k (lhs[..., m, k] - a_zero_point[..., m])
                           * (rhs[..., k, n] - b_zero_point[..., n]) + bias[n]
    ```

    The sum is exact. Ranks, broadcasting and transposes are those of
    `mp.matmul`. `rhs` may also be `[N, K]` packed integers without scales.
    `unsigned_a`, `unsigned_b` and `unsigned_result` make an i8 tensor unsigned.

    A parameter is a scalar or a tensor of rank 0, which holds for every element,
    or a tensor that follows an operand. One per row has the shape `[..., M]` of
    `lhs`, and one per column the shape `[..., N]` of `rhs`; leading dimensions
    may be left out. An absent zero point is 0. A zero point that has the type of
    its unsigned tensor is unsigned too, and all other integers are signed.

    | parameter | may vary | values |
    | --------- | -------- | ------ |
    | `a_zero_point` | per row | those of `lhs` |
    | `b_zero_point` | per column | those of `rhs` |
    | `scale` | per column | finite |
    | `multiplier` | per column | 0 to 2^31 - 1 |
    | `shift` | per column | -31 to 29 |
    | `row_scale` | per row | finite |
    | `out_zero_point` | no | those of the result |

    `multiplier` and `shift` stand for `scale = multiplier * 2^(shift - 31)`.
    The result is one of three kinds:

    - **Raw:** integers and no scale. It is `sum`.
    - **Float:** `narrow(real(sum) * real(scale) * real(row_scale))`, from left to
      right. `real` is f64 for an f64 result, else f32. An absent factor is 1.
    - **Requantized:** integers and a scale. It is `r + out_zero_point`, clamped to
      the result's type. With `n = 31 - shift`, and the product exact:

    | rounding       | `r` |
    | -------------- | --- |
    | `nearest_even` | `f32(sum) * f32(scale)`, rounded to nearest with ties to even |
    | `single`       | `floor((sum * multiplier + 2^(n-1)) / 2^n)` |
    | `double`       | as `single`; if n > 31, first add 2^30, or -2^30 if `sum` < 0 |

    Constraints:

    - (C1) `K * max|lhs - a_zero_point| * max|rhs - b_zero_point| + max|bias|`
      fits `acc`, over all values of the operands' types and the actual zero
      points and bias. At run time the status is `MP_ERROR_OVERFLOW`.
    - (C2) to (C6) are those of `mp.matmul`.
    - (C7) Only i8 is unsigned. A packed `rhs` has no scales, is not transposed,
      and is `unsigned` if and only if the op says `unsigned_b`.
    - (C8) Each parameter has a shape and values from the table.
    - (C9) `multiplier` and `shift` come together, and in place of `scale`.
    - (C10) A raw result has type `acc`. Only a float result has a `row_scale`.
    - (C11) A requantized result is i8, i16 or i32 and names its `rounding`, and
      only it has an `out_zero_point`. `single` and `double` need `multiplier`.

    ```mlir
    %c = mp.quantized_matmul %a, %b acc i32 unsigned_a a_zero_point(%za : i8)
        scale(%s : tensor<3072xf32>) rounding nearest_even
        : tensor<?x768xi8>, tensor<768x3072xi8> -> tensor<?x3072xi8>
    ```
  }];
  let arguments = (ins
    MP_QuantizedTensor:$lhs,
    AnyTypeOf<[MP_QuantizedTensor, MP_PackedType]>:$rhs,
    Optional<RankedTensorOf<[MP_Integer]>>:$bias,
    Optional<MP_IntegerParameter>:$a_zero_point,
    Optional<MP_IntegerParameter>:$b_zero_point,
    Optional<MP_ScaleParameter>:$scale,
    Optional<MP_IntegerParameter>:$multiplier,
    Optional<MP_IntegerParameter>:$shift,
    Optional<MP_ScaleParameter>:$row_scale,
    Optional<MP_IntegerParameter>:$out_zero_point,
    TypeAttrOf<AnyTypeOf<[I32, I64], "i32 or i64", "::mlir::IntegerType">>:$acc,
    OptionalAttr<MP_IntegerRoundingAttr>:$rounding,
    UnitAttr:$unsigned_a,
    UnitAttr:$unsigned_b,
    UnitAttr:$unsigned_result,
    UnitAttr:$transpose_a,
    UnitAttr:$transpose_b
  );
  let results = (outs RankedTensorOf<[MP_Integer, MP_Storage]>:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs (`,` $bias^)? `acc` $acc
    oilist(`unsigned_a` $unsigned_a | `unsigned_b` $unsigned_b |
           `transpose_a` $transpose_a | `transpose_b` $transpose_b |
           `a_zero_point` `(` $a_zero_point `:` type($a_zero_point) `)` |
           `b_zero_point` `(` $b_zero_point `:` type($b_zero_point) `)` |
           `scale` `(` $scale `:` type($scale) `)` |
           `multiplier` `(` $multiplier `:` type($multiplier) `)` |
           `shift` `(` $shift `:` type($shift) `)` |
           `row_scale` `(` $row_scale `:` type($row_scale) `)` |
           `out_zero_point` `(` $out_zero_point `:` type($out_zero_point) `)` |
           `rounding` custom<IntegerRounding>($rounding) |
           `unsigned_result` $unsigned_result)
    attr-dict `:` type($lhs) `,` type($rhs) (`,` type($bias)^)? `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::mp::ProductParameters getParameters();
  }];
}

class MP_AffineOp<string mnemonic>
    : MP_QuantizedOp<mnemonic, [MP_InfersShapeOf<"Input">]> {
  dag parameters = (ins
    MP_ScaleParameter:$scale,
    Optional<MP_IntegerParameter>:$zero_point,
    OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$axis,
    UnitAttr:$is_unsigned
  );
  let assemblyFormat = [{
    $input `scale` `(` $scale `:` type($scale) `)`
    oilist(`zero_point` `(` $zero_point `:` type($zero_point) `)` |
           `axis` $axis | `unsigned` $is_unsigned)
    attr-dict `:` type($input) `->` type($result)
  }];
  let extraClassDeclaration = [{
    ::mlir::mp::AffineParameters getParameters();
  }];
}

def MP_QuantizeOp : MP_AffineOp<"quantize"> {
  let summary = "Floats to integers, as ONNX's QuantizeLinear";
  let description = [{
    ```
    result = clamp(round(real(input) / real(scale)) + zero_point)
    ```

    `real` is f64 for an f64 input, else f32. `round` is to nearest with ties to
    even, and `clamp` is to the result's type, which `unsigned` makes unsigned.
    NaN gives its least value.

    A parameter is a scalar, a tensor of rank 0, or a tensor of rank 1 with a
    value for each position along `axis`. An absent zero point is 0. One that has
    the type of an unsigned result is unsigned too.

    Constraints:

    - (C1) The result has the shape of `input`.
    - (C2) `axis` is a dimension of `input`, and gives the size of each parameter
      of rank 1.
    - (C3) Each scale is finite and not 0 in `real`. Each zero point is a value of
      the result's type.

    ```mlir
    %q = mp.quantize %x scale(%s : f32) zero_point(%z : i8) unsigned
        : tensor<?x768xf32> -> tensor<?x768xi8>
    ```
  }];
  let arguments = !con((ins MP_StorageTensor:$input), parameters);
  let results = (outs MP_QuantizedTensor:$result);
}

def MP_DequantizeOp : MP_AffineOp<"dequantize"> {
  let summary = "Integers to floats, as ONNX's DequantizeLinear";
  let description = [{
    ```
    result = narrow(real(input - zero_point) * real(scale))
    ```

    The difference is exact. `real` is f64 for an f64 result, else f32.
    `unsigned` makes the input unsigned. Parameters are as in `mp.quantize`.

    Constraints:

    - (C1) and (C2) are those of `mp.quantize`.
    - (C3) Each scale is finite in `real`. Each zero point is a value of the
      input's type.

    ```mlir
    %w = mp.dequantize %q scale(%s : tensor<3072xf32>) axis 0
        : tensor<3072x768xi8> -> tensor<3072x768xf32>
    ```
  }];
  let arguments = !con((ins RankedTensorOf<[I8, I16, I32]>:$input), parameters);
  let results = (outs MP_StorageTensor:$result);
}

#endif // MP_DIALECT_MP_IR_QUANTIZEDOPS_TD
