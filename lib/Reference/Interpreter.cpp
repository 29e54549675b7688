// Runs a function on tensors.

#include "mp/Reference/Interpreter.h"

#include "Coverage.h"
#include "Frame.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

LogicalResult reference::verifyCovered(func::FuncOp function) {
  return CoveredFunction::get(function);
}

static FailureOr<SmallVector<SharedTensor>>
call(func::FuncOp function, ArrayRef<SharedTensor> args, Run &run) {
  Frame frame(run);
  FailureOr<Data> data = frame.evaluate(function.getBody(), Data(args));
  if (failed(data))
    return failure();
  for (BlockArgument argument : function.getArguments())
    if (isa<MemRefType>(argument.getType()))
      data->push_back(frame.getDatum(argument));

  SmallVector<SharedTensor> outputs;
  for (auto [i, datum] : llvm::enumerate(*data)) {
    if (run.numDoubts > 0 && failed(frame.doubtAll(function, datum)))
      return failure();
    Type type =
        i < function.getNumResults() ? function.getResultTypes()[i] : nullptr;
    FailureOr<SharedTensor> tensor = frame.toTensor(function, type, datum);
    if (failed(tensor))
      return failure();
    outputs.push_back(*tensor);
  }
  return outputs;
}

Outcome reference::interpret(func::FuncOp function, ArrayRef<SharedTensor> args,
                             const TargetModel &target, Purpose purpose) {
  FailureOr<CoveredFunction> covered = CoveredFunction::get(function);
  if (failed(covered))
    return {MP_ERROR_UNSUPPORTED, {}};
  TargetModel model = target;
  if (target.findOrders)
    model.findOrders = [&](Operation *op) {
      return target.findOrders(covered->getOriginal(op));
    };
  Run run{model, purpose};
  if (auto outputs = call(covered->getFunction(), args, run);
      succeeded(outputs))
    run.outcome.results = std::move(*outputs);
  return run.outcome;
}
