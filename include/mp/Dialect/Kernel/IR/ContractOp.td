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
  let summary = "A sum of products with its prologues and its epilogue, as one kernel";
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

    An operand with a prologue is what that region computes from an element of
    `lhs` or `rhs`, and one of each of its side inputs. These come before the
    extra operands, and vary along no loop that `lhs` or `rhs` does not.

    With `dest_map`, the op is a convolution. That map says where the loops
    write `dest`, and the last of them is N. `k` counts the iterations of several
    loops, the taps, which the map of `lhs` takes after `k`. `loop_sizes` gives
    the sizes of the result's loops and then of the taps. Each index of `lhs` is
    `stride * loop + dilation * tap` plus an offset. Where that lies outside
    `lhs`, the element is `padding`. If `lhs` varies along N, the convolution is
    depthwise.

    With `mirrored_from`, the op stands for the calls of a product that have one
    column and at least that many rows, and its operands have changed places.
  }];
  let arguments = (ins
    Variadic<Kernel_Shaped>:$inputs,
    Kernel_Shaped:$dest,
    Index:$size_k,
    Variadic<Index>:$symbols,
    Optional<AnyType>:$padding,
    AffineMapArrayAttr:$maps,
    OptionalAttr<AffineMapAttr>:$dest_map,
    OptionalAttr<AffineMapAttr>:$loop_sizes,
    UnitAttr:$reassociate,
    UnitAttr:$lhs_unsigned,
    UnitAttr:$rhs_unsigned,
    OptionalAttr<I64Attr>:$field_bits,
    OptionalAttr<I64Attr>:$scale_group,
    OptionalAttr<I64Attr>:$mirrored_from
  );
  let results = (outs Optional<AnyRankedTensor>:$result);
  let regions = (region SizedRegion<1>:$epilogue,
                        SizedRegion<1>:$lhs_prologue,
                        SizedRegion<1>:$rhs_prologue);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $dest `:` type($dest) `)`
    `size_k` $size_k (`symbols` `(` $symbols^ `)`)?
    (`padding` `(` $padding^ `:` type($padding) `)`)? attr-dict-with-keyword
    `` custom<Prologues>($lhs_prologue, $rhs_prologue, ref(type($inputs)))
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
    /// Null if the operand has none.
    ::mlir::Block *getPrologue(InputPosition side);
    bool hasPrologue() { return getPrologue(kLhs) || getPrologue(kRhs); }
    /// The type of an operand after its prologue.
    ::mlir::Type getOperandType(InputPosition side);
    /// The first input of a prologue other than `lhs` or `rhs`.
    unsigned getFirstSideInput(InputPosition side);
    unsigned getFirstExtra();
    bool isConvolution() { return getDestMap().has_value(); }
    bool isDepthwise() {
      return isConvolution() && getMap(kLhs).isFunctionOfDim(getRank() - 1);
    }
    /// Where the loops of the result write `dest`.
    ::mlir::AffineMap getResultMap();
    /// Whether the epilogue reads the sum of one operand over `k`.
    bool needsSumOf(InputPosition side) {
      return isInteger() && !getEpilogue().getArgument(1 + side).use_empty();
    }
    /// The number of the result's loops, and so the position of `k`.
    unsigned getRank() { return getResultMap().getNumDims(); }
  }];
}

#endif // MP_DIALECT_KERNEL_IR_CONTRACTOP_TD
