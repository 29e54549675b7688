// The mp dialect and what its ops share.

#ifndef MP_DIALECT_MP_IR_MPBASE_TD
#define MP_DIALECT_MP_IR_MPBASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def MP_Dialect : Dialect {
  let name = "mp";
  let cppNamespace = "::mlir::mp";
  let summary = "Mixed-precision operations that spell their types";
  let description = [{
    An `mp` op names its storage types and its accumulator type. Every target
    computes exactly that, or refuses with a located error.

    In the formulas, `acc(x)` is the exact conversion of `x` to the accumulator
    type, and `narrow(x)` is one rounding to the result type, to nearest with
    ties to even. The verifier checks the numbered constraints. One that
    depends on a dynamic size is checked when the kernel is called.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect"
  ];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class MP_Op<string mnemonic, list<Trait> traits = []>
    : Op<MP_Dialect, mnemonic, traits>;

// For an op that fails the kernel only if its sizes disagree at run time.
def MP_SpeculatableIfStaticImpl : NativeOpTrait<"SpeculatableIfStatic"> {
  let cppNamespace = "::mlir::mp";
}
def MP_SpeculatableIfStatic
    : TraitList<[ConditionallySpeculatable, MP_SpeculatableIfStaticImpl]>;

def MP_Float : AnyTypeOf<[F16, BF16, F32, F64], "f16, bf16, f32 or f64",
                         "::mlir::FloatType">;
def MP_FloatTensor : RankedTensorOf<[MP_Float]>;
def MP_AccumulatorAttr : TypeAttrOf<MP_Float>;

def MP_IndexInteger : AnyTypeOf<[I32, I64], "i32 or i64", "::mlir::IntegerType">;

// The 8-bit types hold values, but nothing is computed in them.
def MP_Storage : AnyTypeOf<[F8E4M3FN, F8E5M2, F16, BF16, F32, F64],
                           "f8E4M3FN, f8E5M2, f16, bf16, f32 or f64",
                           "::mlir::FloatType">;
def MP_StorageTensor : RankedTensorOf<[MP_Storage]>;

#endif // MP_DIALECT_MP_IR_MPBASE_TD
