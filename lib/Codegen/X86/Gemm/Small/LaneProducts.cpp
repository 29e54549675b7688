// Each lane computes a product of its own: that of another matrix of the batch,
// or of another block of K.
//
//   for each vector of matrices, or each matrix and split of K
//     for each group of K
//       for each block, or each vector of blocks
//         transpose one operand into a stage
//         for each few k of each line of the other
//           transpose them in registers
//           for each line of the stage: multiply and add
//         add the blocks to the group's accumulators
//     run the epilogue, with lanes along the batch

#include "SmallProducts.h"

#include "../Orders.h"
#include "../SplitK.h"
#include "LaneOperand.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Support/SumTree.h"

using namespace mlir;
using namespace mlir::mp;

/// Beyond these, lanes along N are faster.
constexpr int64_t kMostLines = 16, kMostAccs = 64;

namespace {

class LaneProducts {
public:
  explicit LaneProducts(const Problem &problem) : problem(problem) {
    numAccs = problem.sizeM * problem.sizeN;
  }

  /// Whether the operands lie as this kernel needs, and it is the faster one.
  Value pays() {
    Index rows = problem.sizeM, columns = problem.sizeN;
    Value isSmall = e.both(e.both(rows <= kMostLines, columns <= kMostLines),
                           e.both(numAccs > 0, numAccs <= kMostAccs));
    Value fillsLanes =
        e.either(matrices >= 4, problem.stepsK >= 4 * kBlockTerms);
    // Lanes along N read such an operand in place, but pay for each matrix.
    Value paysAlongN = e.both(e.both(e.boolConstant(isAlongN), columns <= 8),
                              columns * problem.stepsK <= kBlockTerms);
    return e.both(e.both(isSmall, fillsLanes),
                  e.both(equal(streamed.stepStride, 1),
                         e.either(equal(staged.stepStride, 1), paysAlongN)));
  }

  void emit() {
    recordSmallProduct(problem);
    Index groups = ceilDiv(max(problem.stepsK, 1), kGroupTerms);
    Index workers = countWorkers(problem);
    SplitK splits(problem, groups, workers);
    takesBlocks = e.either(
        e.either(splits.getCount() > 1, problem.stepsK >= 8 * kBlockTerms),
        matrices * kBlockTerms < min(problem.stepsK, lanes * kBlockTerms));
    Index width = e.select(takesBlocks, 1, lanes);
    Index vectors = ceilDiv(matrices, width);
    Index units =
        problem.batch.size / max(matrices, 1) * vectors * splits.getCount();

    // Each worker has the stage, a block's accumulators and the groups' stack.
    Index slots = SumTree{groups}.countSlots();
    Index stageSize = e.index(kMostLines * kStageStride * lanes);
    Index share = stageSize + (slots + 1) * (kMostAccs * lanes) + kWorkerGap;
    Value scratch = allocateScratch(accType.getElementType(), workers * share);

    emitWorkers(e, workers, units, [&](Index worker, Span own) {
      Index start = worker * share;
      stage = buildView(e, scratch, start, {kMostLines, kStageStride, lanes},
                        {kStageStride * lanes, lanes});
      blockAccs =
          buildView(e, scratch, start + stageSize, {numAccs, lanes}, {lanes});
      stack = buildView(e, scratch, start + stageSize + numAccs * lanes,
                        {slots, numAccs, lanes}, {numAccs * lanes, lanes});
      e.loop(own.begin, own.end, 1, [&](Index unit) {
        Index split = unit % splits.getCount(), rest = unit / splits.getCount();
        Index first = rest % vectors * width;
        Index matrix = rest / vectors * matrices + first;
        Point origin = problem.getMatrix(matrix);
        Index count = min(matrices - first, width);
        sumGroups(origin, count, splits.getLeaves(split));
        e.when(
            splits.getCount() > 1, [&] { handOver(splits, split, matrix); },
            [&] { finish(origin, count); });
      });
    });
    splits.finish();
  }

private:
  /// In vectors. The padding keeps the lines out of each other's cache sets.
  static constexpr int64_t kStageStride = kBlockTerms + 1;

  void sumGroups(const Point &origin, Index count, Span groups) {
    SumTree tree = {groups.size()};
    Index perPass = e.select(takesBlocks, lanes, 1);
    e.loop(0, tree.leaves, 1, [&](Index leaf) {
      Index begin = (groups.begin + leaf) * kGroupTerms;
      Index stepsK = min(problem.stepsK - begin, kGroupTerms);
      Index slot = SumTree::getSlot(leaf);
      e.loop(0, numAccs, 1, [&](Index i) {
        store(getZero(), stack, {slot, i});
        store(getZero(), blockAccs, {i});
      });
      // A last, short block is a pass of its own.
      Index whole = stepsK / kBlockTerms, rest = stepsK % kBlockTerms;
      Index wholeEnd = e.select(takesBlocks, roundUp(whole, lanes), whole);
      e.loop(0, wholeEnd + min(rest, 1), perPass, [&](Index block) {
        Value isWhole = block < whole;
        Index k = begin + min(block, whole) * kBlockTerms;
        Index taken = max(min(whole - block, lanes), 1);
        LaneBlocks blocks = {advance(origin, problem.k, k),
                             e.select(takesBlocks, taken, count),
                             e.select(isWhole, kBlockTerms, rest), takesBlocks};
        // With constant distances, no lane needs a register for its address.
        Value isDense = e.both(
            e.both(isWhole, equal(blocks.lanes, lanes)),
            e.both(equal(staged.getLaneStride(takesBlocks), kBlockTerms),
                   equal(streamed.getLaneStride(takesBlocks), kBlockTerms)));
        e.when(
            e.both(isDense, equal(staged.stepStride, 1)),
            [&] {
              multiply({blocks.origin, e.index(lanes), e.index(kBlockTerms),
                        takesBlocks, /*isDense=*/true},
                       slot);
            },
            [&] { multiply(blocks, slot); });
      });
      tree.merge(leaf, [&](Index top) {
        addToSlotBelow(stack, top, numAccs, {zero, e.index(lanes)}, lanes);
      });
    });
  }

  void fillStage(const LaneBlocks &blocks) {
    // `multiply` takes whole transposed squares, and 0 times NaN is not 0.
    e.loop(blocks.stepsK, roundUp(blocks.stepsK, height), 1, [&](Index k) {
      e.loop(0, staged.lines, 1,
             [&](Index line) { store(getZero(), stage, {line, k}); });
    });
    auto fromLines = [&] {
      e.loop(0, staged.lines, 1, [&](Index line) {
        forEachVector(blocks.stepsK, staged.height, [&](Index k, auto count) {
          LaneOperand::prefetch(&staged, blocks, line, k, staged.height);
          staged.loadSteps(blocks, line, k, count,
                           [&](int64_t i, Value vector) {
                             store(vector, stage, {line, k + i});
                           });
        });
      });
    };
    auto fromSteps = [&] {
      e.loop(0, blocks.stepsK, 1, [&](Index k) {
        e.loop(0, staged.lines, 1, [&](Index line) {
          LaneOperand::prefetch(&staged, blocks, line, k, 1);
        });
        e.loop(0, staged.lines, staged.height, [&](Index line) {
          staged.loadLines(blocks, line, k, [&](int64_t i, Value vector) {
            store(vector, stage, {line + i, k});
          });
        });
      });
    };
    isAlongN && !blocks.isDense
        ? e.when(equal(staged.stepStride, 1), fromLines, fromSteps)
        : fromLines();
  }

  void multiply(const LaneBlocks &blocks, Index slot) {
    e.when(
        isDot(),
        [&] {
          multiplyDots(blocks);
          addBlock(blocks, slot, zero);
        },
        [&] {
          fillStage(blocks);
          multiplyLines(blocks, slot);
        });
  }

  Index locateAcc(Index streamedLine, Index stagedLine) {
    return isAlongN ? streamedLine * problem.sizeN + stagedLine
                    : stagedLine * problem.sizeN + streamedLine;
  }

  Value isDot() {
    if (height != staged.height)
      return e.boolConstant(false);
    return e.both(equal(numAccs, 1), equal(staged.stepStride, 1));
  }

  /// One line of each operand needs no stage.
  void multiplyDots(const LaneBlocks &blocks) {
    auto addBoth = [&](Index k, std::optional<Index> count, Value acc) {
      SmallVector<Value> others;
      LaneOperand::prefetch({&staged, &streamed}, blocks, zero, k, height);
      staged.loadSteps(blocks, zero, k, count, [&](int64_t, Value vector) {
        others.push_back(vector);
      });
      streamed.loadSteps(blocks, zero, k, count, [&](int64_t i, Value vector) {
        acc = dot.multiplyAdd(e, others[i], vector, acc);
      });
      return acc;
    };
    Index wholeEnd = roundDown(blocks.stepsK, height);
    Value acc =
        e.carry(0, wholeEnd, height, getZero(), [&](Index k, Value before) {
          return addBoth(k, std::nullopt, before);
        });
    acc = e.computeIf(wholeEnd < blocks.stepsK, acc, [&] {
      return addBoth(wholeEnd, blocks.stepsK - wholeEnd, acc);
    });
    store(acc, blockAccs, {zero});
  }

  void multiplyLines(const LaneBlocks &blocks, Index slot) {
    forEachSpan({zero, streamed.lines}, kLinesAtOnce, [&](Span lines) {
      Value fitsRegisters = e.both(
          e.boolConstant(blocks.isDense),
          e.both(equal(staged.lines, 1), equal(lines.size(), kLinesAtOnce)));
      e.when(
          fitsRegisters, [&] { multiplyByOneLine(blocks, lines.begin); },
          [&] { multiplyByAllLines(blocks, lines); });
      e.loop(lines.begin, lines.end, 1, [&](Index line) {
        e.loop(0, staged.lines, 1, [&](Index other) {
          addBlock(blocks, slot, locateAcc(line, other));
        });
      });
    });
  }

  SmallVector<Value> loadStreamed(const LaneBlocks &blocks, Index line, Index k,
                                  std::optional<Index> count) {
    SmallVector<Value> vectors;
    LaneOperand::prefetch(&streamed, blocks, line, k, height);
    streamed.loadSteps(blocks, line, k, count, [&](int64_t, Value vector) {
      vectors.push_back(vector);
    });
    return vectors;
  }

  /// Adds the products of `vectors` and a line of the stage from `k` on.
  Value addSteps(Value acc, ArrayRef<Value> vectors, Index line, Index k) {
    for (auto [step, vector] : llvm::enumerate(vectors))
      acc = dot.multiplyAdd(
          e, load(stage, {line, k + static_cast<int64_t>(step)}), vector, acc);
    return acc;
  }

  void multiplyByOneLine(const LaneBlocks &blocks, Index first) {
    auto addToEach = [&](Index k, ValueRange before) {
      SmallVector<Value> after;
      for (int64_t i = 0; i < kLinesAtOnce; ++i)
        after.push_back(addSteps(
            before[i], loadStreamed(blocks, first + i, k, std::nullopt), zero,
            k));
      return after;
    };
    SmallVector<Value> accs =
        e.loop(0, blocks.stepsK, height,
               SmallVector<Value>(kLinesAtOnce, getZero()), addToEach);
    for (int64_t i = 0; i < kLinesAtOnce; ++i)
      store(accs[i], blockAccs, {first + i});
  }

  void multiplyByAllLines(const LaneBlocks &blocks, Span lines) {
    forEachVector(blocks.stepsK, height, [&](Index k, auto count) {
      e.loop(lines.begin, lines.end, 1, [&](Index line) {
        SmallVector<Value> vectors = loadStreamed(blocks, line, k, count);
        e.loop(0, staged.lines, 1, [&](Index other) {
          Index i = locateAcc(line, other);
          store(addSteps(load(blockAccs, {i}), vectors, other, k), blockAccs,
                {i});
        });
      });
    });
  }

  /// If the lanes are blocks, the first lane of the group's sum gets them all.
  void addBlock(const LaneBlocks &blocks, Index slot, Index i) {
    auto addLane = [&](Index lane, Value before) {
      return add(e, before, e.load(blockAccs, {i, lane}));
    };
    auto addLanes = [&] {
      Value acc = e.load(stack, {slot, i, zero});
      if (blocks.isDense)
        for (int64_t lane = 0; lane < lanes; ++lane)
          acc = addLane(e.index(lane), acc);
      else
        acc = e.carry(0, blocks.lanes, 1, acc, addLane);
      e.store(acc, stack, {slot, i, zero});
    };
    e.when(takesBlocks, addLanes, [&] {
      store(add(e, load(stack, {slot, i}), load(blockAccs, {i})), stack,
            {slot, i});
    });
    store(getZero(), blockAccs, {i});
  }

  void handOver(const SplitK &splits, Index split, Index matrix) {
    e.loop(0, numAccs, 1, [&](Index i) {
      splits.store(e.load(stack, {zero, i, zero}), split, matrix,
                   i / problem.sizeN, i % problem.sizeN);
    });
  }

  void finish(const Point &origin, Index count) {
    Layout layout(e, stack);
    e.loop(0, problem.sizeM, 1, [&](Index row) {
      Point start = problem.rows.place(origin, row);
      Index first = layout.getOffset({zero, row * problem.sizeN, zero});
      emitEpilogue(
          e, problem,
          {.accs = buildView(e, layout.getBase(), first, {problem.sizeN, lanes},
                             {lanes}),
           .rows = problem.sizeN,
           .columns = count,
           .getRowStart = [&](Index n) { return advance(start, problem.n, n); },
           .loop = batchLoop,
           .isBrief = true});
    });
  }

  Value getZero() { return e.floatConstant(accType, 0); }
  Value load(Value memref, SmallVector<Index> position) {
    position.push_back(zero);
    return loadVector(e, memref, position, lanes);
  }
  void store(Value vector, Value memref, SmallVector<Index> position) {
    position.push_back(zero);
    e.store(vector, memref, position);
  }

  const Problem &problem;
  Emitter &e = problem.e;
  const DotInstruction &dot = problem.dot;
  VectorType accType = dot.getAccType();
  int64_t lanes = problem.lanes;
  Index zero = e.index(0);
  Index numAccs = unset(e);
  /// The lanes may run along the innermost loop of the batch, of `matrices`.
  bool hasBatch = !problem.batch.loops.empty();
  unsigned batchLoop = hasBatch ? problem.batch.loops.back() : problem.k + 1;
  Index matrices = hasBatch ? problem.batch.sizes.back() : e.index(1);

  /// Only the stage can be filled from an operand that is contiguous along N.
  bool isAlongN = problem.rhs.isInnermost(problem.n);
  LaneOperand staged = {problem, isAlongN ? ContractOp::kRhs : ContractOp::kLhs,
                        batchLoop};
  LaneOperand streamed = {
      problem, isAlongN ? ContractOp::kLhs : ContractOp::kRhs, batchLoop};
  int64_t height = streamed.height;

  /// Whether the lanes are blocks of one matrix.
  Value takesBlocks;
  /// `[line, k, lane]`, `[acc, lane]` and `[slot, acc, lane]`.
  Value stage, blockAccs, stack;
};

} // namespace

void mp::emitLaneProducts(const Problem &problem,
                          function_ref<void()> otherwise) {
  LaneProducts products(problem);
  problem.e.when(products.pays(), [&] { products.emit(); }, otherwise);
}
