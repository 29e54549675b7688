// Operations that make and read packed weights.

#ifndef MP_DIALECT_MP_IR_PACKINGOPS_TD
#define MP_DIALECT_MP_IR_PACKINGOPS_TD

include "mp/Dialect/MP/IR/Constraints.td"
include "mp/Dialect/MP/IR/MPTypes.td"

def MP_DenseTensorAttr : ElementsAttrBase<
    And<[CPred<"::llvm::isa<::mlir::DenseIntOrFPElementsAttr>($_self)">,
         CPred<"::llvm::isa<::mlir::RankedTensorType>("
               "::llvm::cast<::mlir::TypedAttr>($_self).getType())">]>,
    "dense tensor"> {
  let storageType = "::mlir::DenseElementsAttr";
  let returnType = "::mlir::DenseElementsAttr";
}

def MP_WeightsTensor : RankedTensorOf<[MP_Storage, I8, I16]>;

def MP_PackWeightsOp : MP_ConstrainedOp<"pack_weights", [NoMemoryEffect]> {
  let summary = "Rounds a weight matrix to its storage type and packs it";
  let description = [{
    ```
    result[n, k] = narrow(clamp(weights[n, k], -max, max))
    ```

    `max` is the largest finite value of the storage type. Infinities are
    clamped too, and NaN stays NaN. The kernel counts the values that it
    clamped, as a warning. With `transposed`, `weights` is `[K, N]`.

    A result with scales is quantized instead, all in f32. `max` is 127 for i8
    and 7 for i4, and `round` is to nearest with ties to even:

    ```
    scale = (the largest |weights[n, k]| of the group) / max
    result[n, k] = round(weights[n, k] / scale) * scale
    ```

    A scale is at least 2^-126, and the largest f32 counts as the one below it.
    It is then cut to 16 significant bits, so that each stored value is exact.
    Integer weights are packed as they are.

    Packing a constant folds to `mp.packed_constant`.

    Constraints:

    - (C1) `weights` has rank 2.
    - (C2) The result has the sizes of `weights`.
    - (C3) Integer weights have the storage type of a result without scales, and
      only they give such a result of integers.
    - (C4) Weights that are quantized are finite in f32.

    ```mlir
    %p = mp.pack_weights %w : tensor<3072x768xf32> -> !mp.packed<3072x768xf16, panel16_v1>
    ```
  }];
  let arguments = (ins MP_WeightsTensor:$weights, UnitAttr:$transposed);
  let results = (outs MP_PackedType:$result);
  let assemblyFormat = [{
    $weights (`transposed` $transposed^)? attr-dict `:` type($weights) `->`
    qualified(type($result))
  }];
  let hasCanonicalizeMethod = 1;
}

def MP_UnpackWeightsOp : MP_ConstrainedOp<"unpack_weights", [
    NoMemoryEffect,
    MP_SpeculatableIfStatic,
    InferShapedTypeOpAdaptor,
    MP_ReifiesShapes]> {
  let summary = "Returns the stored values of packed weights";
  let description = [{
    ```
    result[n, k] = weights[n, k]
    ```

    Constraints:

    - (C1) The result has the storage type of `weights`, or f32 if they have scales.
    - (C2) The result has the sizes of `weights`.

    ```mlir
    %w = mp.unpack_weights %p : !mp.packed<3072x768xf16, panel16_v1> -> tensor<3072x768xf16>
    ```
  }];
  let arguments = (ins MP_PackedType:$weights);
  let results = (outs MP_WeightsTensor:$result);
  let assemblyFormat = [{
    $weights attr-dict `:` qualified(type($weights)) `->` type($result)
  }];
  let hasFolder = 1;
}

def MP_LookupWeightsOp : MP_ConstrainedOp<"lookup_weights", [
    NoMemoryEffect,
    MP_ReifiesShapes]> {
  let summary = "Looks up rows of packed weights";
  let description = [{
    ```
    result[..., k] = narrow(weights[indices[...], k])
    ```

    A model whose output layer is tied to its embedding then keeps one copy.

    Constraints:

    - (C1) `indices` has the type that `index` says.
    - (C2) The values of `weights` are floats.
    - (C3) The result has the sizes of `indices`, and then K.
    - (C4) Each index is at least 0 and below N. If not, the kernel fails with
      `MP_ERROR_INDEX`.

    ```mlir
    %e = mp.lookup_weights %p, %ids index i64
        : !mp.packed<50257x768xf16, panel16_v1>, tensor<?xi64> -> tensor<?x768xf32>
    ```
  }];
  let arguments = (ins
    MP_PackedType:$weights,
    RankedTensorOf<[MP_IndexInteger]>:$indices,
    TypeAttrOf<MP_IndexInteger>:$index_type
  );
  let results = (outs MP_FloatTensor:$result);
  let assemblyFormat = [{
    $weights `,` $indices `index` $index_type attr-dict `:`
    qualified(type($weights)) `,` type($indices) `->` type($result)
  }];
}

def MP_PackedConstantOp : MP_ConstrainedOp<"packed_constant", [Pure]> {
  let summary = "Weights that were packed at compile time";
  let description = [{
    `value` holds the stored values as an `[N, K]` matrix. `clamped` is how many
    of them `mp.pack_weights` clamped: the kernel reports that count as it would
    have without folding. For a result with scales, `value` holds the weights that
    are to be quantized, as `mp.pack_weights` would.

    Constraints:

    - (C1) `value` has the storage type of the result, or f32 if that has scales.
    - (C2) `value` has the sizes of the result.
    - (C3) Weights that are quantized are finite.

    ```mlir
    %p = mp.packed_constant dense<[[1.0, 2.0]]> : tensor<1x2xf16> -> !mp.packed<1x2xf16, panel16_v1>
    ```
  }];
  let arguments = (ins
    MP_DenseTensorAttr:$value,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$clamped
  );
  let results = (outs MP_PackedType:$result);
  let assemblyFormat = [{
    (`clamped` $clamped^)? attr-dict $value `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def MP_PackedDimOp : MP_ConstrainedOp<"packed_dim", [Pure]> {
  let summary = "A size of packed weights";
  let description = [{
    Dimension 0 is N and dimension 1 is K.

    ```mlir
    %n = mp.packed_dim %p, 0 : !mp.packed<?x?xf16, panel16_v1>
    ```
  }];
  let arguments = (ins
    MP_PackedType:$weights,
    ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<1>]>:$dimension
  );
  let results = (outs Index:$result);
  let assemblyFormat = [{
    $weights `,` $dimension attr-dict `:` qualified(type($weights))
  }];
  let hasFolder = 1;
}

#endif // MP_DIALECT_MP_IR_PACKINGOPS_TD
