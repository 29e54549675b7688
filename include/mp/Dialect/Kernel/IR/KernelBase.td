// The dialect of the back ends' own ops.

#ifndef MP_DIALECT_KERNEL_IR_KERNELBASE_TD
#define MP_DIALECT_KERNEL_IR_KERNELBASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "mpk";
  let cppNamespace = "::mlir::mp";
  let summary = "Kernels that a back end has recognised in linalg";
  let description = [{
    Internal to the back ends: neither their input nor their output holds these
    ops, and the syntax is not stable.
  }];
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = "void registerAttributes();";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_Shaped : AnyTypeOf<[AnyRankedTensor, AnyMemRef]>;

#endif // MP_DIALECT_KERNEL_IR_KERNELBASE_TD
