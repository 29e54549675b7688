// The interface through which an op states its constraints, and what follows
// from them.

#ifndef MP_DIALECT_MP_IR_CONSTRAINTS_TD
#define MP_DIALECT_MP_IR_CONSTRAINTS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mp/Dialect/MP/IR/MPBase.td"

def MP_ConstrainedOpInterface : OpInterface<"ConstrainedOpInterface"> {
  let cppNamespace = "::mlir::mp";
  let description = [{
    The verifier, the sizes of the results and the run-time guards all follow
    from `describe`. `mp-to-linalg` refuses an `mp` op without this interface.
  }];
  let methods = [
    InterfaceMethod<[{
      Emits an error for a wrong type, rank or attribute. Otherwise adds to `c`
      the constraints that may have to wait until run time.
    }], "::llvm::LogicalResult", "describe", (ins "::mlir::mp::Constraints &":$c)>
  ];
  let verify = "return ::mlir::mp::verifyConstraints($_op);";
}

class MP_ConstrainedOp<string mnemonic, list<Trait> traits = []>
    : MP_Op<mnemonic,
            [DeclareOpInterfaceMethods<MP_ConstrainedOpInterface>] # traits>;

class MP_DefinesMethod<string name, code definition>
    : NativeOpTrait<name, [], [{}], definition> {
  let cppNamespace = "::mlir::mp";
}

// Reifies the shapes that `describe` gives the results.
def MP_ReifiesShapes : TraitList<[
  DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                            ["reifyResultShapes"]>,
  MP_DefinesMethod<"ReifiesShapes", [{
    ::llvm::LogicalResult $cppClass::reifyResultShapes(
        ::mlir::OpBuilder &builder, ::mlir::ReifiedRankedShapedTypeDims &shapes) {
      return reifyDescribedShapes(*this, builder, shapes);
    }
  }]>]>;

// Infers that the one result has the shape of an operand.
class MP_InfersShapeOf<string operand> : TraitList<[
  InferShapedTypeOpAdaptor,
  MP_DefinesMethod<"InfersShapeOfOperand", [{
    ::llvm::LogicalResult $cppClass::inferReturnTypeComponents(
        ::mlir::MLIRContext *, std::optional<::mlir::Location>, Adaptor adaptor,
        ::llvm::SmallVectorImpl<::mlir::ShapedTypeComponents> &results) {
      results.emplace_back(getSizes(adaptor.get}] # operand # [{()));
      return ::mlir::success();
    }
  }]>]>;

#endif // MP_DIALECT_MP_IR_CONSTRAINTS_TD
