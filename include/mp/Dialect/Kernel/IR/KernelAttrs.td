// The order in which a kernel adds the terms of a float sum.

#ifndef MP_DIALECT_KERNEL_IR_KERNELATTRS_TD
#define MP_DIALECT_KERNEL_IR_KERNELATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mp/Dialect/Kernel/IR/KernelBase.td"

// Each case has the same name in C++ and in IR.
class Kernel_Enum<string name, string summary, list<string> names>
    : I32Enum<name, summary,
              !foreach(i, !range(names), I32EnumCase<names[i], i>)> {
  let cppNamespace = "::mlir::mp";
}

def Kernel_SumShape : Kernel_Enum<"SumShape", "how a stage adds", [
    "Chain", "Tree", "Any"]>;

def Kernel_SumItems : Kernel_Enum<"SumItems", "what a stage adds", [
    "TermsInIncreasingOrder", "InterleavedTerms", "TermsAtMost", "Blocks",
    "ScaledParts", "Groups", "Chains", "Steps", "Lanes", "Threads", "Warps",
    "Segments", "Rows", "Chunks", "KeyTiles"]>;

// docs/numerics.md states the model of each.
def Kernel_Arithmetic : Kernel_Enum<"Arithmetic", "how additions round", [
    "Nearest", "Flushing", "TensorCores"]>;

def Kernel_SumCondition : Kernel_Enum<"SumCondition", "the calls that take an order", [
    "Always", "SmallM", "LargeM", "SmallProducts", "OneColumn", "Unknown"]>;

class Kernel_Attr<string name, string keyword> : AttrDef<Kernel_Dialect, name> {
  let mnemonic = keyword;
}

class Kernel_Number<string value> : DefaultValuedParameter<"int64_t", value>;
defvar Kernel_Flag = DefaultValuedParameter<"bool", "false">;

def Kernel_SumStageAttr : Kernel_Attr<"SumStage", "stage"> {
  let summary = "One level of a sum, which adds results of the level before";
  let description = [{
    Of a sum of K terms, it adds `ceil(K / per) * times` items, but no fewer
    than `least`, and no more than `most` unless that is 0.
  }];
  let parameters = (ins
    "SumShape":$shape, "SumItems":$items, Kernel_Number<"1">:$per,
    Kernel_Number<"0">:$most, Kernel_Number<"1">:$least,
    Kernel_Number<"1">:$times);
  let assemblyFormat =
      "`<` $shape `of` $items (`,` struct($per, $most, $least, $times)^)? `>`";
  let genVerifyDecl = 1;
}

def Kernel_SumOrderAttr : Kernel_Attr<"SumOrder", "order"> {
  let summary = "How a kernel adds the terms of a float sum";
  let description = [{
    The parameters are the fields of `Summation`. This is the blocked order:

    ```mlir
    #mpk.order<[<Chain of TermsInIncreasingOrder, most = 64>,
                <Chain of Blocks, per = 64, most = 32>,
                <Tree of Groups, per = 2048>], fuses_products = true>
    ```
  }];
  let parameters = (ins
    ArrayRefParameter<"SumStageAttr">:$stages,
    DefaultValuedParameter<"SumCondition", "SumCondition::Always">:$when,
    Kernel_Number<"0">:$rows,
    DefaultValuedParameter<"Arithmetic", "Arithmetic::Nearest">:$arithmetic,
    OptionalParameter<"::mlir::FloatType">:$operand,
    Kernel_Flag:$fuses_products, Kernel_Flag:$scales_parts,
    Kernel_Flag:$across_rows);
  let assemblyFormat = [{
    `<` `[` $stages `]` (`,` struct($when, $rows, $arithmetic, $operand,
        $fuses_products, $scales_parts, $across_rows)^)? `>`
  }];
  let genVerifyDecl = 1;
}

def Kernel_SourceOpAttr : Kernel_Attr<"SourceOp", "source_op"> {
  let summary = "In a location: the number of the source's op that it stands for";
  let parameters = (ins "uint64_t":$number);
  let assemblyFormat = "`<` $number `>`";
}

#endif // MP_DIALECT_KERNEL_IR_KERNELATTRS_TD
