// Runs the scalar epilogue of a contraction on vectors of accumulators.

#include "Problem.h"

#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;

/// A sum of the left operand as it is, from that of what was `encoded`.
static Value decodeLhsSum(Emitter &e, const Problem &problem, Value encoded) {
  ContractOp op = problem.op;
  Bits sizeK(e, arith::IndexCastOp::create(e, op.getAccType(), op.getSizeK()));
  Value excess = sizeK * problem.dot.getLhsShift();
  return Bits(e, encoded) - Bits(e, broadcast(e, excess, countLanes(encoded)));
}

void mp::emitEpilogue(Emitter &e, const Problem &problem,
                      const FinishedAccs &block) {
  ContractOp op = problem.op;
  int64_t lanes = problem.lanes;
  Index vectorsEnd = roundDown(block.columns, lanes);
  // Two vectors at once, where the loop around a short epilogue shows: integers
  // are multiplied fast, and two vectors of 16-bit results are rounded as one.
  constexpr size_t kShort = 8;
  bool isShort = (op.isInteger() || problem.dest.getElementBits() == 16) &&
                 op.getEpilogue().front().getOperations().size() <= kShort;
  Index pairsEnd = isShort ? roundDown(block.columns, 2 * lanes) : e.index(0);
  e.loop(0, block.rows, 1, [&](Index row) {
    Point start = block.getRowStart(row);
    // What is the same all along the row is loaded once, which LLVM cannot do
    // across the stores.
    SmallVector<Value> invariants;
    for (const Access &extra : problem.extras)
      invariants.push_back(
          extra.variesAlong(block.loop) ? Value() : extra.loadScalar(e, start));
    Value lhsSum = problem.sumsLhs && !block.getSums
                       ? e.load(block.lhsSums, row)
                       : nullptr;

    auto finish = [&](Index column, int64_t width, std::optional<Index> count) {
      auto accType = VectorType::get(width, op.getAccType());
      auto loadAccs = [&](Index from) {
        return loadVector(e, block.accs,
                          {from, block.accColumn.resolve(e) + column}, width);
      };
      SmallVector<Value> arguments = {loadAccs(row)};
      if (op.isInteger()) {
        auto getSums = [&](ContractOp::InputPosition side) {
          if (block.getSums)
            return block.getSums(side, row, column, width);
          return side == ContractOp::kLhs ? broadcast(e, lhsSum, width)
                                          : loadAccs(block.rows);
        };
        Value zeros = e.intConstant(accType, 0);
        Bits rhsSum(e, problem.sumsRhs ? getSums(ContractOp::kRhs) : zeros);
        arguments = {Bits(e, arguments[0]) - rhsSum * problem.dot.getLhsShift(),
                     problem.sumsLhs
                         ? decodeLhsSum(e, problem, getSums(ContractOp::kLhs))
                         : zeros,
                     rhsSum};
      }
      Point at = advance(start, block.loop, column);
      Lanes along = {block.loop, width, count};
      for (auto [extra, known] : llvm::zip_equal(problem.extras, invariants))
        arguments.push_back(known ? broadcast(e, known, width)
                                  : extra.load(e, at, along));
      problem.dest.store(
          e, emitOnVectors(e, op.getEpilogue().front(), arguments, width), at,
          along);
    };
    if (block.isBrief)
      return e.loop(0, block.columns, lanes, [&](Index column) {
        finish(column, lanes, min(block.columns - column, lanes));
      });
    e.loop(0, pairsEnd, 2 * lanes,
           [&](Index column) { finish(column, 2 * lanes, std::nullopt); });
    e.loop(pairsEnd, vectorsEnd, lanes,
           [&](Index column) { finish(column, lanes, std::nullopt); });
    e.when(vectorsEnd < block.columns,
           [&] { finish(vectorsEnd, lanes, block.columns - vectorsEnd); });
  });
}
