// The contraction family.

#ifndef MP_DIALECT_KERNEL_IR_CONTRACTOP_TD
#define MP_DIALECT_KERNEL_IR_CONTRACTOP_TD

include "mp/Dialect/Kernel/IR/KernelBase.td"

def Kernel_ContractOp : Kernel_Op<"contract", [
    AttrSizedOperandSegments,
    DestinationStyleOpInterface,
    SingleBlock,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "A sum of products and its epilogue, as one kernel";
  let description = [{
    ```
    dest[i...] = epilogue(sum_k acc(lhs[i..., k]) * acc(rhs[i..., k]), extra[i...]...)
    ```

    The loops are the dimensions of `dest`, and then `k` up to `size_k`. `inputs`
    are `lhs`, `rhs` and the extra operands of the epilogue, each read through
    its map. The type of the epilogue's first argument is the accumulator.

    Unlike in linalg, a map may use `symbols` and may divide, which spells
    run-time broadcasting and packed panels. Sizes have been guarded already.

    A float sum takes the order of `mp.matmul`, unless it may `reassociate`.
    Integer sums wrap. Their epilogue also takes `sum_k acc(lhs)` and
    `sum_k acc(rhs)`, after the sum, from which it can correct for zero points.

    With `field_bits`, `rhs` is panels of 32-bit words, each of which holds
    consecutive `k` in fields of that width, lowest first. Under a float
    accumulator, a field is multiplied by its element of a third input, the
    scales. They change every `scale_group` steps of `k`, or never, and may be
    taken out of any part of the sum.

    With `mirrored_from`, the op stands for the calls of a product that have one
    column and at least that many rows, and its operands have changed places.
  }];
  let arguments = (ins
    Variadic<Kernel_Shaped>:$inputs,
    Kernel_Shaped:$dest,
    Index:$size_k,
    Variadic<Index>:$symbols,
    AffineMapArrayAttr:$maps,
    UnitAttr:$reassociate,
    UnitAttr:$lhs_unsigned,
    UnitAttr:$rhs_unsigned,
    OptionalAttr<I64Attr>:$field_bits,
    OptionalAttr<I64Attr>:$scale_group,
    OptionalAttr<I64Attr>:$mirrored_from
  );
  let results = (outs Optional<AnyRankedTensor>:$result);
  let regions = (region SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $dest `:` type($dest) `)`
    `size_k` $size_k (`symbols` `(` $symbols^ `)`)? attr-dict-with-keyword
    $epilogue (`->` type($result)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    enum InputPosition : uint8_t { kLhs, kRhs, kScales };

    ::mlir::MutableOperandRange getDpsInitsMutable() { return getDestMutable(); }
    ::mlir::AffineMap getMap(unsigned input) {
      return ::llvm::cast<::mlir::AffineMapAttr>(getMaps()[input]).getValue();
    }
    ::mlir::Type getAccType() { return getEpilogue().getArgument(0).getType(); }
    bool isInteger() { return getAccType().isInteger(); }
    bool isUnsigned(InputPosition side) {
      return side == kLhs ? getLhsUnsigned() : getRhsUnsigned();
    }
    bool hasScales() { return getFieldBits() && !isInteger(); }
    unsigned getFirstExtra() { return kScales + (hasScales() ? 1 : 0); }
    /// Whether the epilogue reads the sum of one operand over `k`.
    bool needsSumOf(InputPosition side) {
      return isInteger() && !getEpilogue().getArgument(1 + side).use_empty();
    }
    /// The rank of `dest`, which is also the position of the loop over `k`.
    unsigned getRank() {
      return ::llvm::cast<::mlir::ShapedType>(getDest().getType()).getRank();
    }
  }];
}

#endif // MP_DIALECT_KERNEL_IR_CONTRACTOP_TD
