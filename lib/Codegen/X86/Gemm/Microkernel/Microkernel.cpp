#include "Microkernel.h"

#include "../../Generic/Layout.h"
#include "Pairs.h"
#include "Subnormals.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;

/// Calls `visit` with each argument of the microkernel's function.
template <typename Visit>
static void forEachArgument(MicrokernelCall &c, Visit visit) {
  for (Value *value :
       {&c.lhs, &c.rhs, &c.accs, &c.results, &c.resumes, &c.ahead, &c.exponents,
        &c.scales, &c.rowOffsets, &c.stepOffsets})
    if (*value)
      visit(*value);
  for (Index *index : {&c.rowBegin, &c.rowEnd, &c.accColumn, &c.rhsColumn,
                       &c.rhsK, &c.stepsK, &c.nextColumn, &c.nextK, &c.pace,
                       &c.covered, &c.scaleColumn, &c.scaleK})
    visit(*index);
}

namespace {

class MicrokernelEmitter {
public:
  MicrokernelEmitter(Emitter &e, const MicrokernelShape &shape,
                     const MicrokernelCall &call)
      : e(e), shape(shape), call(call), dot(shape.dot),
        accType(dot.getAccType()), lanes(accType.getNumElements()),
        numVectors(shape.columns / lanes),
        panelWidth(cast<MemRefType>(call.rhs.getType()).getDimSize(2)),
        stepsPerRow(shape.unpacker ? shape.unpacker->getStepsPerI32() : 1),
        rhsType(getElementTypeOrSelf(call.rhs)),
        rowsPerStep(dot.swapsPairs() && rhsType.isBF16() ? 2 : 1),
        search(e, lanes, shape.searches) {}

  void emit() {
    // A wide tile at the right edge reads the last panel again; those results
    // are never used.
    Index lastPanel = e.dim(call.rhs, 0) - 1;
    for (int64_t i = 0; i < shape.columns; i += panelWidth)
      panels.push_back(
          min(call.rhsColumn / panelWidth + i / panelWidth, lastPanel));

    e.carry(call.rowBegin, call.rowEnd, shape.rows, call.covered,
            [&](Index row, Index covered) {
              if (call.rowOffsets)
                findWindows(row);
              if (call.scales)
                multiplyScaledSegments(row, covered);
              else if (shape.segment > 1)
                multiplySegments(row, covered);
              else
                multiplyChain(row, covered);
              return covered + call.stepsK * call.pace;
            });
  }

private:
  /// A view for each row, so that all rows of a step share one offset.
  void findWindows(Index row) {
    Layout layout(e, call.lhs);
    for (int64_t i = 0; i < shape.rows; ++i) {
      Index offset = e.index(e.load(call.rowOffsets, row + i));
      windows.push_back(
          buildView(e, layout.getBase(), layout.getOffset({offset}),
                    {asDynamic(e.dim(call.lhs, 0) - offset)}, {}));
    }
  }

  Index getUnrolledEnd(Index begin, Index end) {
    if (rowsPerStep > 1)
      end = min(end, e.dim(call.rhs, 1) / 2 - call.rhsK);
    return begin + roundDown(end - begin, shape.unroll * stepsPerRow);
  }

  /// `initial` is the accumulators, and then the state of the exponent search.
  SmallVector<Value> multiplyUnrolled(Index row, Index begin, Index end,
                                      Index covered, ValueRange initial) {
    int64_t unrolled = shape.unroll * stepsPerRow;
    return e.loop(begin, end, unrolled, initial,
                  [&](Index k, ValueRange before) {
                    prefetchRhs(k, covered);
                    SmallVector<Value> after(before);
                    for (int64_t step = 0; step < unrolled; step += stepsPerRow)
                      after = multiplyRow(row, k + step, stepsPerRow, after,
                                          /*isLast=*/false);
                    return after;
                  });
  }

  SmallVector<Value> multiplyRemainder(Index row, Index begin, Index end,
                                       ValueRange initial) {
    if (shape.unroll * stepsPerRow == 1 && rowsPerStep == 1)
      return initial;
    return e.loop(begin, end, 1, initial, [&](Index k, ValueRange before) {
      return multiplyRow(row, k, 1, before, /*isLast=*/true);
    });
  }

  SmallVector<Value> multiplySteps(Index row, Index begin, Index end,
                                   Index covered, ValueRange initial) {
    Index rest = getUnrolledEnd(begin, end);
    SmallVector<Value> accs =
        multiplyUnrolled(row, begin, rest, covered, initial);
    if (shape.unpacker && shape.unpacker->getExcess() > 0)
      rest = e.select(removeExcess(accs), rest, begin);
    return multiplyRemainder(row, rest, end, accs);
  }

  /// Rescales accumulators that `prepareRaisedStep` has fed from zero. They are
  /// then exactly what plain steps give, unless one overflowed. In that case
  /// this clears them and returns false, so that the steps are redone.
  Value removeExcess(MutableArrayRef<Value> accs) {
    Value inverse = e.floatConstant(
        accType,
        std::ldexp(1.0, -static_cast<int>(shape.unpacker->getExcess())));
    Value total;
    for (Value &acc : accs) {
      acc = arith::MulFOp::create(e, acc, inverse);
      total = total ? add(e, total, acc) : acc;
    }
    Value zero = e.floatConstant(accType, 0);
    Value isFinite = vector::ReductionOp::create(
        e, vector::CombiningKind::AND,
        e.compare(arith::CmpFPredicate::OEQ,
                  arith::SubFOp::create(e, total, total), zero));
    for (Value &acc : accs)
      acc = e.where(isFinite, acc, zero);
    return isFinite;
  }

  void multiplyChain(Index row, Index covered) {
    prefetchAccs(row);
    SmallVector<Value> accs = e.choose(
        call.resumes, getAccTypes(), [&] { return loadAccs(row); },
        [&] { return getZeros(); });
    storeAccs(call.results, row,
              multiplySteps(row, e.index(0), call.stepsK, covered, accs));
  }

  /// Stores the totals up to the segment at `k`, and returns zeros for the next
  /// one, if any. Each register is added, stored and cleared in its turn: on
  /// Zen 3, a burst of stores holds up the next segment's multiply-adds.
  SmallVector<Value> addToTotals(Index row, Index k, ValueRange accs,
                                 bool isLast) {
    auto addAll = [&](bool hasTotals) {
      SmallVector<Value> zeros = getZeros();
      for (int64_t i = 0; i < std::ssize(zeros); ++i) {
        Point at = getAccPosition(row, i);
        Value total =
            hasTotals ? loadVector(e, call.accs, at, lanes) : zeros[i];
        e.store(add(e, total, accs[i]), isLast ? call.results : call.accs, at);
        if (!isLast)
          zeros[i] = dot.hide(e, zeros[i]);
      }
      return zeros;
    };
    return e.choose(
        e.either(call.resumes, k > 0), getAccTypes(),
        [&] { return addAll(true); }, [&] { return addAll(false); });
  }

  /// The loop leaves before the last segment is added, since that one alone has
  /// a remainder, and goes to the results.
  void multiplySegments(Index row, Index covered) {
    prefetchAccs(row);
    Index unrolledEnd = getUnrolledEnd(e.index(0), call.stepsK);
    SmallVector<Value> initial = getZeros();
    initial.append(search.start());
    auto [lastK, accs] = e.loopWithGaps(
        call.stepsK, shape.segment, initial,
        [&](Index k, ValueRange before) {
          return multiplyUnrolled(row, k, min(k + shape.segment, unrolledEnd),
                                  covered, before);
        },
        [&](Index k, ValueRange segment) {
          SmallVector<Value> next =
              addToTotals(row, k, segment, /*isLast=*/false);
          llvm::append_range(next, segment.drop_front(next.size()));
          return next;
        });
    accs = multiplyRemainder(row, unrolledEnd, call.stepsK, accs);
    addToTotals(row, lastK, accs, /*isLast=*/true);
    if (shape.searches)
      e.store(e.convertInteger(search.finish(accs.back()), e.getI32Type()),
              call.exponents, e.index(ContractOp::kRhs));
  }

  /// Scaling a segment's sum spares a multiplication for each weight.
  void multiplyScaledSegments(Index row, Index covered) {
    int64_t width = cast<MemRefType>(call.scales.getType()).getDimSize(2);
    e.when(call.resumes, nullptr,
           [&] { storeAccs(call.accs, row, getZeros()); });
    e.loop(0, call.stepsK, shape.segment, [&](Index k) {
      SmallVector<Value> accs = multiplySteps(
          row, k, min(k + shape.segment, call.stepsK), covered, getZeros());
      Index group =
          shape.scaleGroup ? (call.scaleK + k) / *shape.scaleGroup : e.index(0);
      for (int64_t i = 0; i < std::ssize(accs); ++i) {
        Index column = call.scaleColumn + i % numVectors * lanes;
        Index panel = min(column / width, e.dim(call.scales, 0) - 1);
        Value scale =
            loadVector(e, call.scales, {panel, group, column % width}, lanes);
        Point at = getAccPosition(row, i);
        Value total =
            dot.multiplyAdd(e, accs[i], dot.widen(e, scale, ContractOp::kRhs),
                            loadVector(e, call.accs, at, lanes));
        e.store(total, call.accs, at);
      }
    });
  }

  SmallVector<Value> getZeros() {
    return SmallVector<Value>(shape.rows * numVectors, e.zero(accType));
  }

  /// Where accumulator `i` of the tile at `row` is kept.
  Point getAccPosition(Index row, int64_t i) {
    return {row + i / numVectors, call.accColumn + i % numVectors * lanes};
  }

  SmallVector<Type> getAccTypes() {
    return SmallVector<Type>(shape.rows * numVectors, accType);
  }

  /// Prefetches the accumulators of the tile below that at `row`.
  void prefetchAccs(Index row) {
    auto prefetch = [&](Value memref) {
      for (int64_t i = 0; i < shape.rows * numVectors; i += numVectors)
        e.prefetch(memref, getAccPosition(row + shape.rows, i), /*locality=*/3);
    };
    prefetch(call.results);
    e.when(call.resumes, [&] { prefetch(call.accs); });
  }

  SmallVector<Value> loadAccs(Index row) {
    SmallVector<Value> accs;
    for (int64_t i = 0; i < shape.rows * numVectors; ++i)
      accs.push_back(loadVector(e, call.accs, getAccPosition(row, i), lanes));
    return accs;
  }

  void storeAccs(Value memref, Index row, ValueRange accs) {
    for (int64_t i = 0; i < shape.rows * numVectors; ++i)
      e.store(accs[i], memref, getAccPosition(row, i));
  }

  void prefetchSource(Index k, Index covered) {
    ArrayRef<int64_t> sizes = cast<MemRefType>(call.ahead.getType()).getShape();
    Index pair = (covered + k * call.pace) / kPaceUnit;
    for (int64_t element : {int64_t{0}, sizes[2] / 2})
      e.prefetch(call.ahead,
                 {pair / sizes[1], pair % sizes[1], e.index(element)},
                 /*locality=*/2);
  }

  void prefetchRhs(Index k, Index covered) {
    if (shape.prefetch == Prefetch::None)
      return;
    if (shape.prefetch == Prefetch::Source)
      return prefetchSource(k, covered);
    int64_t stepBits =
        rhsType.getIntOrFloatBitWidth() * panelWidth * rowsPerStep;
    int64_t stepsPerLine = std::max<int64_t>(kCacheLineBits / stepBits, 1);
    // Several tiles share a column, so each has less to prefetch than it reads.
    if (rowsPerStep > 1)
      stepsPerLine *= 2;
    int64_t ahead = 16 * kCacheLineBits / stepBits;
    for (auto [i, panel] : llvm::enumerate(panels)) {
      for (int64_t step = 0; step < shape.unroll; step += stepsPerLine) {
        if (shape.prefetch == Prefetch::Ahead)
          e.prefetch(
              call.rhs,
              {panel, (call.rhsK + k) / stepsPerRow + step + ahead, e.index(0)},
              /*locality=*/3);
        else
          e.prefetch(call.rhs,
                     {call.nextColumn / panelWidth + i,
                      call.nextK * rowsPerStep,
                      covered + (k + step) * call.pace},
                     /*locality=*/2);
      }
    }
  }

  /// Where in a row of its panel `vector` starts.
  Index getLane(int64_t vector) {
    return shape.columns < panelWidth
               ? call.rhsColumn % panelWidth + vector * lanes
               : e.index(vector * lanes % panelWidth);
  }

  Value loadRhs(Index k, int64_t vector, bool isLast) {
    auto load = [&](Index row, int64_t count = 1) {
      return loadVector(
          e, call.rhs,
          {panels[vector * lanes / panelWidth], row, getLane(vector)},
          count * lanes);
    };
    Index row = (call.rhsK + k) * rowsPerStep;
    if (rowsPerStep == 1)
      return dot.widen(e, load(row), ContractOp::kRhs);
    if (!isLast && lanes == panelWidth) {
      Value both = Bits(e, load(row, 2));
      Value first = slice(e, both, 0, lanes);
      return interleaveHalves(e, slice(e, both, lanes, lanes), first);
    }
    Value first = load(row), hasSecond = row + 1 < e.dim(call.rhs, 1);
    Bits second(e, load(e.select(hasSecond, row + 1, row)));
    return interleaveHalves(e, second.where(hasSecond, 0), first);
  }

  /// `count` steps from `k` on, which one row of the panels holds. `isLast` if
  /// K may end inside them.
  SmallVector<Value> multiplyRow(Index row, Index k, int64_t count,
                                 SmallVector<Value> accs, bool isLast) {
    if (!shape.unpacker) {
      SmallVector<Value> operands;
      accs = multiply(row, k, 0, numVectors, accs, [&](int64_t i) {
        return operands.emplace_back(loadRhs(k, i, isLast));
      });
      if (shape.searches)
        accs.back() = search.add(accs.back(), operands).front();
      return accs;
    }
    // A few vectors at a time, as their packed i32 must stay in registers. They
    // take turns often, since so few accumulators would wait on their own
    // latency.
    constexpr int64_t kStepsPerTurn = 4;
    int64_t together = shape.rows == 1 ? 4 : 2;
    int64_t turn = std::min(kStepsPerTurn, count);
    for (int64_t begin = 0; begin < count; begin += turn) {
      for (int64_t first = 0; first < numVectors; first += together) {
        int64_t vectors = std::min(together, numVectors - first);
        SmallVector<Unpacker::Packed> packed;
        for (int64_t i = first; i < first + vectors; ++i)
          packed.push_back(
              {loadVector(e, call.rhs,
                          {panels[i * lanes / panelWidth],
                           (call.rhsK + k) / stepsPerRow, getLane(i)},
                          lanes)});
        for (int64_t step = begin; step < begin + turn; ++step) {
          Unpacker::Step unpack =
              count == stepsPerRow
                  ? shape.unpacker->prepareRaisedStep(e, step)
                  : shape.unpacker->prepareStep(e, k % stepsPerRow);
          accs = multiply(row, k + step, first, vectors, accs,
                          [&](int64_t i) { return unpack(packed[i]); });
        }
      }
    }
    return accs;
  }

  /// One step of K for `vectors` from `first` on. The shorter side is loaded
  /// first, and stays in registers while the longer one passes through.
  SmallVector<Value> multiply(Index row, Index k, int64_t first,
                              int64_t vectors, ValueRange before,
                              function_ref<Value(int64_t vector)> getRhs) {
    bool holdsRhs = shape.rows > vectors;
    Index offset = call.stepOffsets ? e.index(e.load(call.stepOffsets, k)) : k;
    auto load = [&](bool isRhs, int64_t i) {
      if (isRhs)
        return getRhs(i);
      return broadcast(e,
                       windows.empty() ? e.load(call.lhs, {row + i, k})
                                       : e.load(windows[i], offset),
                       lanes);
    };
    SmallVector<Value> held, accs(before);
    if (shape.isDepthwise) {
      for (int64_t j = first; j < first + vectors; ++j) {
        Value rhs = getRhs(j - first);
        for (int64_t i = 0; i < shape.rows; ++i) {
          Value &acc = accs[i * numVectors + j];
          acc = dot.multiplyAdd(
              e, loadVector(e, windows[i], offset + j * lanes, lanes), rhs,
              acc);
        }
      }
      return accs;
    }
    for (int64_t i = 0; i < std::min(shape.rows, vectors); ++i)
      held.push_back(load(holdsRhs, i));
    for (int64_t j = 0; j < std::max(shape.rows, vectors); ++j) {
      Value passing = load(!holdsRhs, j);
      for (int64_t i = 0; i < std::ssize(held); ++i) {
        Value &acc =
            accs[first + (holdsRhs ? j * numVectors + i : i * numVectors + j)];
        acc = holdsRhs ? dot.multiplyAdd(e, passing, held[i], acc)
                       : dot.multiplyAdd(e, held[i], passing, acc);
        dot.pinOrder(e, acc);
      }
    }
    return accs;
  }

  Emitter &e;
  const MicrokernelShape &shape;
  const MicrokernelCall &call;
  const DotInstruction &dot;
  VectorType accType;
  int64_t lanes, numVectors, panelWidth, stepsPerRow;
  Type rhsType;
  /// Two rows of panels may be paired in registers.
  int64_t rowsPerStep;
  ExponentSearch search;
  SmallVector<Index> panels;
  /// Where the rows of the tile start in a band.
  SmallVector<Value> windows;
};

} // namespace

void Microkernels::call(Emitter &e, const MicrokernelShape &shape,
                        const MicrokernelCall &call) {
  MicrokernelCall parameters = call;
  SmallVector<Value> arguments;
  forEachArgument(parameters, [&](Value value) { arguments.push_back(value); });
  FunctionType type = e.getFunctionType(ValueRange(arguments).getTypes(), {});
  std::string text =
      llvm::formatv("mp.tile.{0}x{1}.v{2}.u{3}.{4}.p{5}", shape.rows,
                    shape.columns, shape.dot.getLanes(), shape.unroll,
                    shape.dot.getName(), static_cast<int>(shape.prefetch));
  if (shape.unpacker)
    text += "." + shape.unpacker->getName();
  if (call.rowOffsets)
    text += shape.isDepthwise ? ".depthwise" : ".band";
  if (shape.searches)
    text += ".search";
  if (shape.segment > 1)
    text += ".s" + std::to_string(shape.segment);
  if (call.scales)
    text += ".g" + std::to_string(shape.scaleGroup.value_or(0));
  StringAttr name = e.getStringAttr(text);

  func::FuncOp &function = functions[{name, type}];
  if (!function) {
    function = func::FuncOp::create(e.getLoc(), name, type);
    function.setPrivate();
    function->setDiscardableAttr(
        "llvm.linkage",
        LLVM::LinkageAttr::get(e.getContext(), LLVM::Linkage::Internal));
    symbols.insert(function);
    Emitter inside(e.getLoc(), e.getContext());
    inside.setInsertionPointToEnd(function.addEntryBlock());
    unsigned next = 0;
    forEachArgument(
        parameters,
        llvm::makeVisitor(
            [&](Value &value) { value = function.getArgument(next++); },
            [&](Index &index) {
              index = inside.index(function.getArgument(next++));
            }));
    MicrokernelEmitter(inside, shape, parameters).emit();
    func::ReturnOp::create(inside);
  }
  func::CallOp::create(e, function, arguments);
}
