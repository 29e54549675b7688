// Runs the scalar epilogue of a contraction on vectors of finished sums.

#include "Problem.h"

#include "mp/Support/Bits.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// The sum of `row` of the left operand as it is, not as it was encoded.
static Value loadLhsSum(Emitter &e, const Problem &problem, Value lhsSums,
                        Index row) {
  ContractOp op = problem.op;
  if (!problem.sumsLhs)
    return e.intConstant(op.getAccType(), 0);
  Bits encoded(e, memref::LoadOp::create(e, lhsSums, Value(row)));
  Bits depth(e, arith::IndexCastOp::create(e, op.getAccType(), op.getDepth()));
  return encoded - depth * problem.multiplier.getLhsShift();
}

void mp::emitEpilogue(Emitter &e, const Problem &problem,
                      const FinishedSums &block) {
  ContractOp op = problem.op;
  int64_t lanes = problem.lanes;
  VectorType sumType = problem.multiplier.getSumType();
  Index vectorsEnd = roundDown(block.columns, lanes);
  // Integers are multiplied so fast that the loop around a short epilogue
  // shows.
  constexpr size_t kShort = 8;
  bool isShort = op.isInteger() &&
                 op.getEpilogue().front().getOperations().size() <= kShort;
  Index pairsEnd = isShort ? roundDown(block.columns, 2 * lanes) : e.index(0);
  e.loop(0, block.rows, 1, [&](Index row) {
    Point start = block.getRowStart(row);
    // What is the same all along the row is loaded once, which LLVM cannot do
    // across the stores.
    SmallVector<Value> invariants;
    for (const Access &extra : problem.extras)
      invariants.push_back(extra.variesAlong(problem.n)
                               ? nullptr
                               : extra.load(e, start, {problem.n, lanes}));
    Value lhsSum =
        op.isInteger()
            ? broadcast(e, loadLhsSum(e, problem, block.lhsSums, row), lanes)
            : nullptr;

    auto finish = [&](Index column, std::optional<Index> count) {
      auto loadSums = [&](Index from) -> Value {
        return vector::LoadOp::create(
            e, sumType, block.sums,
            toValues({from, block.sumsColumn + column}));
      };
      SmallVector<Value> arguments = {loadSums(row)};
      if (op.isInteger()) {
        Bits rhsSum(e, problem.sumsRhs ? loadSums(block.rows)
                                       : e.intConstant(sumType, 0));
        arguments = {Bits(e, arguments[0]) -
                         rhsSum * problem.multiplier.getLhsShift(),
                     lhsSum, rhsSum};
      }
      Point at = advance(start, problem.n, column);
      Lanes along = {problem.n, lanes, count};
      for (auto [extra, known] : llvm::zip_equal(problem.extras, invariants))
        arguments.push_back(known ? known : extra.load(e, at, along));
      for (auto [argument, element] :
           llvm::zip_equal(arguments, op.getEpilogue().getArguments()))
        if (element.getType().isInteger(1))
          argument =
              arith::CmpIOp::create(e, arith::CmpIPredicate::ne, argument,
                                    e.intConstant(argument.getType(), 0));
      problem.dest.store(
          e, emitOnVectors(e, op.getEpilogue().front(), arguments, lanes), at,
          along);
    };
    e.loop(0, pairsEnd, 2 * lanes, [&](Index column) {
      finish(column, std::nullopt);
      finish(column + lanes, std::nullopt);
    });
    e.loop(pairsEnd, vectorsEnd, lanes,
           [&](Index column) { finish(column, std::nullopt); });
    e.when(vectorsEnd < block.columns,
           [&] { finish(vectorsEnd, block.columns - vectorsEnd); });
  });
}
