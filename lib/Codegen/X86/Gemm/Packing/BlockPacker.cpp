#include "BlockPacker.h"

#include "../Microkernel/Subnormals.h"
#include "OperandSums.h"
#include "Packing.h"

using namespace mlir;
using namespace mlir::mp;

void BlockPacker::copyLhs() const {
  std::optional<Index> exponent = BlockCopy{
      .source = problem.lhs,
      .down = problem.m,
      .across = problem.k,
      .height = at.rows.size(),
      .width = at.steps.size(),
      .paddedWidth = at.steps.size(),
      .getRowStart =
          [&](Index row) {
            return advance(at.getRowStart(row), problem.k, at.steps.begin);
          },
      .lanes = schedule.lanes,
      .store =
          [&](Index row, Index k, Value vector) {
            e.store(vector, own.lhs, {row, k});
          }}.emit(e);
  if (exponent)
    storeExponent(*exponent, ContractOp::kLhs);
}

void BlockPacker::packLhs(const Band *band) const {
  band ? band->pack(at.rows, at.steps, own.lhsElements) : copyLhs();
  PackedLhs packed = {problem, own.lhs, at.rows.size(), at.steps};
  packed.sumAndCenter(e, own.lhsSums,
                      [&](Index row) { return at.getRowStart(row); });
  if (problem.sumsRhs)
    packed.appendOnes(e);
}

void BlockPacker::packRhs(Span columns, Index place) const {
  std::optional<Index> exponent = BlockCopy{
      .source = problem.rhs,
      .down = problem.k,
      .across = problem.n,
      .height = at.steps.size(),
      .width = columns.size(),
      .paddedWidth = roundUp(columns.size(), schedule.tileN),
      .getRowStart = [&](Index k) { return at.locateRhs(columns.begin, k); },
      .lanes = schedule.lanes,
      .store =
          [&](Index k, Index n, Value vector) {
            e.store(vector, own.rhs,
                    {place / schedule.tileN + n / schedule.tileN, k,
                     n % schedule.tileN});
          }}.emit(e);
  // A kept NC block has one exponent for all its columns.
  if (exponent)
    e.when(
        place > 0,
        [&] {
          storeExponent(min(*exponent, loadExponent(ContractOp::kRhs)),
                        ContractOp::kRhs);
        },
        [&] { storeExponent(*exponent, ContractOp::kRhs); });
}

void BlockPacker::unpackRhs(const Unpacker &unpacker, Value panels,
                            Span columns, Index place) const {
  int64_t steps = unpacker.getStepsPerI32();
  int64_t panelWidth = cast<MemRefType>(panels.getType()).getShape().back();
  auto [nextColumn, nextK] = at.getNext(columns.end);
  Index firstRow = at.steps.begin / steps, nextRow = nextK / steps;
  e.loop(0, columns.size(), schedule.tileN, [&](Index n) {
    e.loop(0, ceilDiv(at.steps.size(), steps), 1, [&](Index row) {
      SmallVector<Unpacker::Packed> packed;
      for (int64_t i = 0; i < schedule.tileN; i += schedule.lanes) {
        Index column = columns.begin + n + i;
        Index panel = min(column, problem.sizeN - 1) / panelWidth;
        packed.push_back(
            {loadVector(e, panels, {panel, firstRow + row, column % panelWidth},
                        schedule.lanes)});
        if (i % panelWidth == 0)
          e.prefetch(
              panels,
              {(nextColumn + n + i) / panelWidth, nextRow + row, e.index(0)},
              /*locality=*/2);
      }
      for (int64_t step = 0; step < steps; ++step) {
        Unpacker::Step unpack = unpacker.prepareStep(e, e.index(step));
        for (int64_t i = 0; i < std::ssize(packed); ++i)
          e.store(unpack(packed[i]), own.rhs,
                  {(place + n) / schedule.tileN, row * steps + step,
                   e.index(i * schedule.lanes)});
      }
    });
  });
}

Index BlockPacker::loadExponent(DotInstruction::Side side) const {
  return e.toIndex(e.load(own.exponents, e.index(side)));
}

void BlockPacker::storeExponent(Index exponent,
                                DotInstruction::Side side) const {
  e.store(e.convertInteger(exponent, e.getI32Type()), own.exponents,
          e.index(side));
}

Value BlockPacker::cannotFlush() const {
  return mp::cannotFlush(loadExponent(ContractOp::kLhs),
                         loadExponent(ContractOp::kRhs));
}

/// The least exponent in `rows` x `width` pairs of `memref[outer..., :, :]`.
static Index scan(const Problem &problem, Value memref, ArrayRef<Index> outer,
                  Span rows, IndexLike width) {
  Emitter &e = rows.begin.getEmitter();
  ExponentSearch search(e, problem.lanes);
  auto scanRow = [&](Index row, ValueRange least) {
    return e.loop(0, width, problem.lanes, least, [&](Index i, ValueRange in) {
      Point position(outer);
      position.append({row, i});
      return search.add(in, loadVector(e, memref, position, problem.lanes));
    });
  };
  return search.finish(
      e.loop(rows.begin, rows.end, 1, search.start(), scanRow));
}

Index BlockPacker::scanLhs(Span rows) const {
  if (!own.lhs)
    return loadExponent(ContractOp::kLhs);
  return scan(problem, own.lhs, {}, rows, at.steps.size());
}

Index BlockPacker::scanRhs(Index place) const {
  return scan(problem, own.rhs, place / schedule.tileN,
              {e.index(0), at.steps.size()}, schedule.tileN);
}
