#include "CarriedTensors.h"

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::mp;

bool CarriedTensor::keepsType() const {
  return old && isa<RankedTensorType>(old.getType()) &&
         old.getType() == next->get().getType();
}

void CarriedTensor::guardShape() const {
  Emitter e(next->getOwner());
  StringRef loop = next->getOwner()->getParentOp()->getName().getStringRef();
  for (auto [after, before] : llvm::zip_equal(e.dims(next->get()), e.dims(old)))
    e.guard(equal(after, before), loop + ": a tensor must keep its shape from "
                                         "one iteration to the next");
}

SmallVector<CarriedTensor> mp::getCarriedTensors(Block &body) {
  if (!isa<scf::ForOp, scf::WhileOp>(body.getParentOp()))
    return {};
  // A position or a condition comes first.
  Operation *terminator = body.getTerminator();
  auto arguments =
      body.getArguments().drop_front(isa<scf::ForOp>(body.getParentOp()));
  SmallVector<CarriedTensor> tensors;
  for (auto [i, next] : llvm::enumerate(terminator->getOpOperands().drop_front(
           isa<scf::ConditionOp>(terminator)))) {
    if (!isa<TensorType>(next.get().getType()))
      continue;
    bool hasPeer =
        i < arguments.size() && isa<TensorType>(arguments[i].getType());
    tensors.push_back({&next, hasPeer ? arguments[i] : Value()});
  }
  return tensors;
}
