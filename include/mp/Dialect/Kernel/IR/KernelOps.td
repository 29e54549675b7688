// The ops that back ends use between their own passes.

#ifndef MP_DIALECT_KERNEL_IR_KERNELOPS_TD
#define MP_DIALECT_KERNEL_IR_KERNELOPS_TD

include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mp/Dialect/Kernel/IR/ContractOp.td"
include "mp/Dialect/Kernel/IR/KernelAttrs.td"

def Kernel_RowsOp : Kernel_Op<"rows", [
    AttrSizedOperandSegments,
    DestinationStyleOpInterface,
    SingleBlock,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Pointwise ops and reductions over the same rows, as one kernel";
  let description = [{
    `sizes` gives the loops: those over the rows, and then one over the columns.
    `maps` says where they read each input and write each destination. The body
    takes an element of each input and yields one of each destination.

    A destination has an element for each row and column, or for each row. If
    its value is an `mpk.reduce_rows`, that combines the loops which its map leaves
    out: on a GPU all rows, and on x86 any loops, the same for each.
  }];
  let arguments = (ins
    Variadic<Kernel_Shaped>:$inputs,
    Variadic<Kernel_Shaped>:$dests,
    Variadic<Index>:$sizes,
    AffineMapArrayAttr:$maps
  );
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$program);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $dests `:` type($dests) `)` `sizes` `(` $sizes `)`
    attr-dict-with-keyword $program (`->` type($results)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getDestsMutable(); }
    /// The map of an input, or of a destination after them.
    ::mlir::AffineMap getMap(unsigned operand) {
      return ::llvm::cast<::mlir::AffineMapAttr>(getMaps()[operand]).getValue();
    }
    unsigned getColumnLoop() { return getSizes().size() - 1; }
  }];
}

def Kernel_PositionOp : Kernel_Op<"position", [Pure, HasParent<"RowsOp">]> {
  let summary = "Where a loop of a row program stands";
  let arguments = (ins I64Attr:$loop);
  let results = (outs Index:$result);
  let assemblyFormat = "$loop attr-dict";
}

class Kernel_ReductionOp<string mnemonic> : Kernel_Op<mnemonic, [
    Pure, SameOperandsAndResultType, HasParent<"RowsOp">]> {
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyType:$value, AnyType:$init);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$kind $value `into` $init attr-dict `:` type($result)";
}

def Kernel_ReduceOp : Kernel_ReductionOp<"reduce"> {
  let summary = "Combines a value over the columns of one row";
}

def Kernel_ReduceRowsOp : Kernel_ReductionOp<"reduce_rows"> {
  let summary = "Combines a value over the rows; it can only be yielded";
  let description = [{
    With `reassociate`, a sum need not have the bits of one along a row.
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyType:$value, AnyType:$init,
                       UnitAttr:$reassociate);
}

def Kernel_YieldOp : Kernel_Op<"yield", [
    Pure, ReturnLike, Terminator, ParentOneOf<["ContractOp", "RowsOp"]>]> {
  let summary = "Ends a prologue, an epilogue or a row program";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Kernel_SumOrderOp : Kernel_Op<"sum_order"> {
  let summary = "States the order of a sum that a back end has emitted";
  let description = [{
    It stands at the end of the function, and has the location of the op that
    was lowered. Contracts take their error bounds from these. Planning erases them.
  }];
  let arguments = (ins Kernel_SumOrderAttr:$order);
  let assemblyFormat = "$order attr-dict";
}

def Kernel_NumThreadsOp : Kernel_Op<"num_threads", [Pure]> {
  let summary = "The most tasks that a parallel step of this call may have";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_ContextFieldOp : Kernel_Op<"context_field", [Pure]> {
  let summary = "The word at a byte offset in the `MpContext` of a CUDA call";
  let arguments = (ins I64Attr:$offset);
  let results = (outs Index:$result);
  let assemblyFormat = "$offset attr-dict";
}

def Kernel_WarnOp : Kernel_Op<"warn"> {
  let summary = "Adds to a warning count in the call's report";
  let arguments = (ins I64Attr:$kind, I64:$count);
  let assemblyFormat = "$kind `,` $count attr-dict";
}

def Kernel_DetailOp : Kernel_Op<"detail", [Pure]> {
  let summary = "A guard's condition, with the integers that its message shows";
  let arguments = (ins I1:$condition, Variadic<I64>:$values);
  let results = (outs I1:$result);
  let assemblyFormat = "$condition `[` $values `]` attr-dict";
}

def Kernel_Words : MemRefRankOf<[I64], [1]>;

def Kernel_SortOp : Kernel_Op<"sort"> {
  let summary = "Sorts words stably by their bits from `low` up to `high`";
  let arguments = (ins
    Arg<Kernel_Words, "the words", [MemRead, MemWrite]>:$words,
    Arg<Kernel_Words, "room for as many", [MemWrite]>:$spare,
    Index:$low,
    Index:$high,
    Arg<Kernel_Words, "the runtime's counters", [MemWrite]>:$counters
  );
  let assemblyFormat = "operands attr-dict `:` type(operands)";
}

#endif // MP_DIALECT_KERNEL_IR_KERNELOPS_TD
