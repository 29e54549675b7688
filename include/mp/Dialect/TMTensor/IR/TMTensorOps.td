// The ops of its own that torch-mlir leaves in "linalg on tensors".

#ifndef MP_DIALECT_TMTENSOR_IR_TMTENSOROPS_TD
#define MP_DIALECT_TMTENSOR_IR_TMTENSOROPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TMTensor_Dialect : Dialect {
  let name = "tm_tensor";
  let cppNamespace = "::mlir::mp::tm_tensor";
  let summary = "Reads the scatter, sort and scan that torch-mlir writes";
  let description = [{
    torch-mlir owns this dialect. This is as much of its syntax as a source needs,
    on tensors only.
  }];
  let extraClassDeclaration = [{
    std::optional<ParseOpHook>
    getParseOperationHook(StringRef name) const override;
  }];
}

class TMTensor_Op<string mnemonic, dag attributes, string clauses>
    : Op<TMTensor_Dialect, mnemonic, [
        AttrSizedOperandSegments, RecursiveMemoryEffects,
        SingleBlockImplicitTerminator<"YieldOp">]> {
  let arguments = !con((ins Variadic<AnyRankedTensor>:$inputs,
                            Variadic<AnyRankedTensor>:$outputs), attributes);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict " # clauses # [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` $region (`->` type($results)^)?
  }];
  let hasVerifier = 1;
}

def TMTensor_ScatterOp : TMTensor_Op<"scatter",
    (ins DenseI64ArrayAttr:$dimension_map,
         DefaultValuedAttr<BoolAttr, "true">:$unique_indices),
    "`unique_indices` `(` $unique_indices `)`"> {
  let summary = "Combines updates into a tensor, in order";
  let description = [{
    `updates[i]` is a window on the last dimensions of the output. It starts at
    `indices[i, k]` in dimension `dimension_map[k]`, and at 0 in the others. The
    region takes an element of the update and the old one, and gives the new one.
  }];
  let extraClassDeclaration = [{
    Value getUpdates() { return getInputs()[0]; }
    Value getIndices() { return getInputs()[1]; }
  }];
}

def TMTensor_SortOp : TMTensor_Op<"sort", (ins I64Attr:$dimension),
    "`dimension` `(` $dimension `)`"> {
  let summary = "Sorts tensors together along one dimension";
  let description = [{
    The region takes two elements of each output, and says whether the first
    may come before the second. The sort is stable: elements keep their order
    if the region says the same of them either way round.
  }];
}

def TMTensor_ScanOp : TMTensor_Op<"scan",
    (ins I64Attr:$dimension, BoolAttr:$inclusive),
    "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)`"> {
  let summary = "Running totals along one dimension";
  let description = [{
    The region `f` takes the total so far and an element. The outputs are `y`, and
    an accumulator `a` that lacks the dimension. If `inclusive`, `y[0] = x[0]` and
    `y[i] = f(y[i - 1], x[i])`. Otherwise `y[0] = a` and `y[i] = f(y[i - 1], x[i - 1])`.
    The new accumulator is the last `y` that `f` gave, or the old one.
  }];
}

def TMTensor_YieldOp : Op<TMTensor_Dialect, "yield", [
    Pure, ReturnLike, Terminator,
    ParentOneOf<["ScatterOp", "SortOp", "ScanOp"]>]> {
  let summary = "Gives the result of a region";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), "build($_builder, $_state, ::mlir::ValueRange());">];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // MP_DIALECT_TMTENSOR_IR_TMTENSOROPS_TD
