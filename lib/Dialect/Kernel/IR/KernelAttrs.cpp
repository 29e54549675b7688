#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

#include "mp/Dialect/Kernel/IR/KernelEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "mp/Dialect/Kernel/IR/KernelAttrs.cpp.inc"

void KernelDialect::registerAttributes() {
  addAttributes<SourceOpAttr, SumOrderAttr, SumStageAttr>();
}

LogicalResult SumStageAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   SumShape, SumItems, int64_t per,
                                   int64_t most, int64_t least, int64_t times) {
  if (per < 1 || least < 1 || times < 1 || (most != 0 && most < least))
    return emitError() << "'per', 'least' and 'times' must be positive, and "
                          "'most' must be 0 or at least 'least'";
  return success();
}

LogicalResult SumOrderAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   ArrayRef<SumStageAttr>, SumCondition,
                                   int64_t, Arithmetic arithmetic,
                                   FloatType operand, bool, bool, bool) {
  if ((arithmetic == Arithmetic::TensorCores) != (operand != nullptr))
    return emitError() << "an order has an 'operand' if and only if it is on "
                          "tensor cores";
  return success();
}

LogicalResult
KernelDialect::verifyOperationAttribute(Operation *op,
                                        NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  if (llvm::StringSwitch<bool>(attribute.getName())
          .Case(kKernelAttr, getKernelType(op) != nullptr)
          .Case(kPlanAttr, isa<FlatSymbolRefAttr>(value))
          .Case(kShowArgsAttr, isa<DenseI64ArrayAttr>(value))
          .Case(kCapabilityAttr, isa<IntegerAttr>(value))
          .Cases({kOnlyWritesResultsAttr, kPtxAttr}, isa<UnitAttr>(value))
          .Default(false))
    return success();
  return emitError(op->getLoc()) << "the mpk dialect has no attribute "
                                 << attribute.getName() << " = " << value;
}
