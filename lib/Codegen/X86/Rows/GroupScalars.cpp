#include "GroupScalars.h"

#include "../Generic/Layout.h"
#include "RowOrder.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mp;

GroupScalars::GroupScalars(RowProgram &program, Index workers)
    : program(program), e(program.e) {
  const RowPasses &passes = program.passes;
  Block &body = *program.op.getBody();
  SmallVector<Value> values(body.getArguments());
  for (Operation &inner : body.without_terminator())
    values.append(inner.result_begin(), inner.result_end());
  DenseSet<Value> factors;
  for (Operation &inner : body)
    if (isa<ReduceOp, ReduceRowsOp>(inner))
      factors.insert_range(program.getFactors(&inner));
  for (Value value : values) {
    if (passes.varies(value) || matchPattern(value, m_Constant()))
      continue;
    // A row computes for itself what waits for no reduction.
    int64_t number = passes.getPass(value);
    bool outlives = llvm::any_of(value.getUsers(), [&](Operation *user) {
      return isa<YieldOp>(user) || passes.varies(user->getResult(0))
                 ? number > 0
                 : passes.getPass(user->getResult(0)) > number;
    });
    if (outlives || (number > 0 && factors.contains(value)))
      carried[value] = allocateScratch(value.getType(), workers, kWorkerGap);
    if (!value.getDefiningOp<ReduceOp>())
      continue;
    partials[value] =
        allocateScratch(value.getType(), workers,
                        {kWorkerGap / program.maxGroup, program.maxGroup});
    static_assert(kWorkerGap >= ColumnSweep::kStackSize);
    program.stacks[value] =
        allocateScratch(value.getType(), workers, kWorkerGap);
  }
}

void GroupScalars::load(Row &row, int64_t number) const {
  for (auto [value, memory] : carried)
    if (int64_t pass = program.passes.getPass(value);
        pass > 0 && pass <= number)
      row.scalars.map(value, e.load(memory, {row.worker, row.member}));
}

void GroupScalars::gather(const Row &row, int64_t number,
                          ValueRange registers) const {
  for (auto [value, memory] : carried)
    if (number == 0 && program.passes.getPass(value) == 0)
      e.store(row.scalars.lookup(value), memory, {row.worker, row.member});
  for (auto [reduction, vector] : llvm::zip_equal(
           program.passes.getPasses()[number].reductions, registers))
    e.store(vector, partials.lookup(reduction->getResult(0)),
            {row.worker, row.member, e.index(0)});
}

/// Each step halves the lanes that a row has, and so fits the rows of two
/// registers into one. Row i ends up in lane i.
Value GroupScalars::reduceRegisters(ReduceOp reduction, Index worker,
                                    Index count) const {
  int64_t width = program.maxGroup;
  SmallVector<Value> registers;
  for (int64_t member = 0; member < width; ++member)
    registers.push_back(loadVector(e, partials.lookup(reduction),
                                   {worker, min(count - 1, member), e.index(0)},
                                   width));
  return foldRegisters(e, Combiner{e, reduction}, registers);
}

void GroupScalars::finishPass(Index worker, Index count, int64_t number) const {
  int64_t width = program.maxGroup;
  SmallVector<Index> slot = {worker, e.index(0)};
  IRMapping vectors;
  auto get = [&](Value value) -> Value {
    if (Value known = vectors.lookupOrNull(value))
      return known;
    if (Value memory = carried.lookup(value))
      return loadVector(e, memory, slot, width);
    if (value.getParentBlock() == program.op.getBody())
      value = e.clone(*value.getDefiningOp())->getResult(0);
    return broadcast(e, value, width);
  };
  for (Operation &inner : program.op.getBody()->without_terminator()) {
    Value result = inner.getResult(0);
    if (program.passes.varies(result) ||
        program.passes.getPass(result) != number + 1)
      continue;
    if (auto reduction = dyn_cast<ReduceOp>(inner)) {
      Value init = get(reduction.getInit());
      vectors.map(result, Combiner{e, reduction}(
                              init, reduceRegisters(reduction, worker, count)));
    } else {
      vectors.map(inner.getResults(),
                  cloneOnVectors(e, inner,
                                 llvm::map_to_vector(inner.getOperands(), get),
                                 width));
    }
    for (Value value : inner.getResults())
      if (Value memory = carried.lookup(value))
        e.store(vectors.lookup(value), memory, slot);
  }
}
