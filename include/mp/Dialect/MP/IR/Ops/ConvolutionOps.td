// Convolutions, and the matrix of their filters.

#ifndef MP_DIALECT_MP_IR_CONVOLUTIONOPS_TD
#define MP_DIALECT_MP_IR_CONVOLUTIONOPS_TD

include "mp/Dialect/MP/IR/Ops/PackingOps.td"
include "mp/Dialect/MP/IR/Ops/QuantizedOps.td"

def MP_ConvOp : MP_ConstrainedOp<"conv", [
    NoMemoryEffect,
    ConditionallySpeculatable,
    AttrSizedOperandSegments,
    InferShapedTypeOpAdaptor,
    MP_ReifiesShapes]> {
  let summary = "1-D or 2-D convolution with an explicit accumulator";
  let description = [{
    ```
    sum[n, f, i, j] = sum_{u, v, c} padded[n, g * C / groups + c,
                                           i * stride[0] + u * dilation[0],
                                           j * stride[1] + v * dilation[1]]
                                    * filter[f, c, u, v] + bias[f]
    ```

    Filter `f` belongs to group `g = f / (F / groups)`. As in PyTorch and ONNX, the
    filter is not flipped. A 1-D convolution has operands of rank 3, without H and KH.

    | tensor | shape | or | with |
    | ------ | ----- | -- | ---- |
    | `input` | `[N, C, H, W]` | `[N, H, W, C]` | `channels_last` |
    | result | `[N, F, OH, OW]` | `[N, OH, OW, F]` | `channels_last` |
    | `filter` | `[F, C / groups, KH, KW]` | `[F, KH, KW, C / groups]` | `filter_channels_last` |

    `filter` may also be the packed `[F, K]` matrix of `mp.flatten_filter`, where
    `K = KH * KW * C / groups`. Then `kernel` gives `[KH, KW]`.

    `padding` is `[top, bottom, left, right]`, and is 0 by default. `stride`,
    `dilation` and `groups` are 1 by default. `OW` is like `OH`, which is
    `floor((H + top + bottom - dilation[0] * (KH - 1) - 1) / stride[0]) + 1`.

    **Floats.** `acc` is a float type, and the padding is zeros. The result is
    `narrow(f(sum))`: what `mp.linear` gives for the K elements of a window, padding
    included, in the order `(u, v, c)`. So no layout changes a bit of it. `f`,
    `reassociate` and `flush_subnormals` are as in `mp.linear`.

    **Integers.** `acc` is i32 or i64, and the sum is exact. Each operand counts less
    its zero point, and the padding is `input_zero_point`, which is one value.
    `filter_zero_point`, `scale`, `multiplier` and `shift` are one value, or have
    shape `[F]`. Their values, the `unsigned` flags and the three kinds of result are
    those of `mp.quantized_matmul`. A float result takes any activation, after the
    scale. An integer result takes only `relu`, before `out_zero_point`.

    Constraints:

    - (C1) With floats, `acc` holds every value of `input`, `filter` and `bias`
      exactly. With integers, (C1) and (C7) to (C11) of `mp.quantized_matmul` hold.
    - (C2) `input` has rank 3 or 4, and so has a `filter` that is not packed. The op
      has a `kernel` if and only if `filter` is packed.
    - (C3) `kernel`, `stride` and `dilation` have one entry for each spatial dimension,
      and `padding` has two. They and `groups` are below 2^31. No `padding` is
      negative, and the others are at least 1.
    - (C4) `groups` divides C and F, and `filter` has `C / groups` channels.
    - (C5) `bias` has shape `[F]`.
    - (C6) KH, KW, OH and OW are at least 1.
    - (C7) The result has the shape in the table.

    ```mlir
    %y = mp.conv %x, %w, %b acc f32 stride [2, 2] padding [3, 3, 3, 3] activation relu
        : tensor<?x3x?x?xbf16>, tensor<64x3x7x7xbf16>, tensor<64xf32>
        -> tensor<?x64x?x?xbf16>
    ```
  }];
  let arguments = (ins
    MP_WeightsTensor:$input,
    AnyTypeOf<[MP_WeightsTensor, MP_PackedType]>:$filter,
    Optional<RankedTensorOf<[MP_Storage, MP_Integer]>>:$bias,
    Optional<MP_IntegerParameter>:$input_zero_point,
    Optional<MP_IntegerParameter>:$filter_zero_point,
    Optional<MP_ScaleParameter>:$scale,
    Optional<MP_IntegerParameter>:$multiplier,
    Optional<MP_IntegerParameter>:$shift,
    Optional<MP_IntegerParameter>:$out_zero_point,
    TypeAttrOf<AnyTypeOf<[MP_Float, I32, I64],
                         "f16, bf16, f32, f64, i32 or i64">>:$acc,
    OptionalAttr<DenseI64ArrayAttr>:$kernel,
    OptionalAttr<DenseI64ArrayAttr>:$stride,
    OptionalAttr<DenseI64ArrayAttr>:$padding,
    OptionalAttr<DenseI64ArrayAttr>:$dilation,
    OptionalAttr<I64Attr>:$groups,
    UnitAttr:$channels_last,
    UnitAttr:$filter_channels_last,
    OptionalAttr<MP_ActivationAttr>:$activation,
    UnitAttr:$reassociate,
    UnitAttr:$flush_subnormals,
    OptionalAttr<MP_IntegerRoundingAttr>:$rounding,
    UnitAttr:$unsigned_input,
    UnitAttr:$unsigned_filter,
    UnitAttr:$unsigned_result
  );
  let results = (outs RankedTensorOf<[MP_Storage, MP_Integer]>:$result);
  let assemblyFormat = [{
    $input `,` $filter (`,` $bias^)? `acc` $acc
    oilist(`kernel` custom<Sizes>($kernel) | `stride` custom<Sizes>($stride) |
           `padding` custom<Sizes>($padding) | `dilation` custom<Sizes>($dilation) |
           `groups` custom<Count>($groups) |
           `channels_last` $channels_last |
           `filter_channels_last` $filter_channels_last |
           `unsigned_input` $unsigned_input | `unsigned_filter` $unsigned_filter |
           `input_zero_point` `(` $input_zero_point `:` type($input_zero_point) `)` |
           `filter_zero_point` `(` $filter_zero_point `:` type($filter_zero_point) `)` |
           `scale` `(` $scale `:` type($scale) `)` |
           `multiplier` `(` $multiplier `:` type($multiplier) `)` |
           `shift` `(` $shift `:` type($shift) `)` |
           `activation` custom<Activation>($activation) |
           `out_zero_point` `(` $out_zero_point `:` type($out_zero_point) `)` |
           `rounding` custom<IntegerRounding>($rounding) |
           `unsigned_result` $unsigned_result |
           `reassociate` $reassociate | `flush_subnormals` $flush_subnormals)
    attr-dict `:` type($input) `,` type($filter) (`,` type($bias)^)? `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    bool sumsIntegers() { return getAcc().isInteger(); }
    /// Only for an op that sums integers.
    ::mlir::mp::ProductParameters getParameters();
    /// K, which is static if the operands make it so.
    int64_t getK();
    ::mlir::Speculation::Speculatability getSpeculatability();
  }];
}

def MP_FlattenFilterOp : MP_ConstrainedOp<"flatten_filter", [
    NoMemoryEffect,
    MP_SpeculatableIfStatic,
    MP_ReifiesShapes]> {
  let summary = "The filters of a convolution as a matrix, for packing";
  let description = [{
    ```
    result[f, (u * KW + v) * C + c] = filter[f, c, u, v]
    ```

    With `channels_last`, `filter` is `[F, KH, KW, C]`. A filter of rank 3 lacks KH.
    `mp.pack_weights` makes of the result a packed filter for `mp.conv`, which serves
    both channel orders. A constant folds if the result's sizes are static.

    Constraints:

    - (C1) `filter` has rank 3 or 4.
    - (C2) The result has the element type of `filter`, and shape `[F, KH * KW * C]`.

    ```mlir
    %m = mp.flatten_filter %w : tensor<64x3x7x7xf32> -> tensor<64x147xf32>
    ```
  }];
  let arguments = (ins MP_WeightsTensor:$filter, UnitAttr:$channels_last);
  let results = (outs MP_WeightsTensor:$result);
  let assemblyFormat = [{
    $filter (`channels_last` $channels_last^)? attr-dict `:` type($filter) `->`
    type($result)
  }];
  let hasFolder = 1;
}

#endif // MP_DIALECT_MP_IR_CONVOLUTIONOPS_TD
