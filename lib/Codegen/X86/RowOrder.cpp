#include "RowOrder.h"

#include "mp/Codegen/Common/Access.h"
#include "mp/Numerics/Summation.h"
#include "mp/Support/SumTree.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

static int64_t countLanes(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

/// Combines the first `width` pairs of lanes of `a` followed by `b`.
static Value foldPairs(Emitter &e, const Combiner &combine, Value a, Value b,
                       int64_t width) {
  auto pick = [&](int64_t parity) -> Value {
    return vector::ShuffleOp::create(
        e, a, b, llvm::map_to_vector(llvm::seq(width), [&](int64_t pair) {
          return 2 * pair + parity;
        }));
  };
  Value even = pick(0);
  return combine(even, pick(1));
}

Value mp::foldRegisters(Emitter &e, const Combiner &combine,
                        SmallVector<Value> registers) {
  for (size_t left = registers.size() / 2; left > 0; left /= 2)
    for (size_t i = 0; i < left; ++i)
      registers[i] = foldPairs(e, combine, registers[2 * i],
                               registers[2 * i + 1], countLanes(registers[0]));
  return registers.front();
}

Value mp::foldLanes(Emitter &e, const Combiner &combine, Value vector) {
  for (int64_t width = countLanes(vector) / 2; width > 0; width /= 2)
    vector = foldPairs(e, combine, vector, vector, width);
  return vector::ExtractOp::create(e, vector, 0);
}

SmallVector<Value> ColumnSweep::emitGroup(Span span) const {
  size_t count = combiners.size();
  // The vectors of chains, each with a value for each reduction.
  int64_t turns = count == 0 ? 1 : kRowChains / lanes;
  SmallVector<Value> chains;
  for (int64_t turn = 0; turn < turns; ++turn)
    for (const Combiner &combine : combiners)
      chains.push_back(combine.getIdentity(lanes));
  // The vector at the front takes its turn, and goes to the back.
  auto rotate = [&](ValueRange all, ValueRange front) {
    SmallVector<Value> rotated = all.drop_front(count);
    llvm::append_range(rotated, front);
    return rotated;
  };

  int64_t step = std::max<int64_t>(turns, 2) * lanes;
  Index wholeEnd = span.begin + roundDown(span.size(), step);
  chains = e.loop(
      span.begin, wholeEnd, step, chains, [&](Index at, ValueRange before) {
        if (prefetch)
          prefetch(at, step);
        SmallVector<Value> after = before;
        for (int64_t done = 0; done < step; done += lanes)
          after =
              rotate(after, emitVector(at + done, std::nullopt,
                                       ValueRange(after).take_front(count)));
        return after;
      });
  // Whole rounds of turns bring each vector back to its place.
  Index end = span.begin + roundUp(span.size(), turns * lanes);
  chains = e.loop(wholeEnd, end, lanes, chains, [&](Index at, ValueRange all) {
    ValueRange front = all.take_front(count);
    auto add = [&] { return emitVector(at, min(span.end - at, lanes), front); };
    auto skip = [&] { return SmallVector<Value>(front); };
    return rotate(
        all, turns == 1 ? add()
                        : e.choose(at < span.end, front.getTypes(), add, skip));
  });

  SmallVector<Value> folded;
  for (auto [i, combine] : llvm::enumerate(combiners)) {
    SmallVector<Value> registers;
    for (int64_t turn = 0; turn < turns; ++turn) {
      Value vector = chains[turn * count + i];
      Value first = slice(e, vector, 0, lanes / 2);
      Value second = slice(e, vector, lanes / 2, lanes / 2);
      if (splitsPairs)
        registers.push_back(combine(first, second));
      else
        registers.append({first, second});
    }
    folded.push_back(foldRegisters(e, combine, registers));
  }
  return folded;
}

SmallVector<Value> ColumnSweep::emitRow(Index columns, ValueRange stacks,
                                        Index owner) const {
  SumTree tree{max(ceilDiv(columns, kGroupTerms), 1)};
  if (combiners.empty() || tree.leaves.getConstant() == 1)
    return emitGroup({e.index(0), columns});

  auto load = [&](size_t i, Index slot) -> Value {
    return memref::LoadOp::create(e, stacks[i], toValues({owner, slot}));
  };
  auto store = [&](size_t i, Value total, Index slot) {
    memref::StoreOp::create(e, total, stacks[i], toValues({owner, slot}));
  };
  auto push = [&](Index group, ValueRange registers) {
    for (auto [i, combine] : llvm::enumerate(combiners))
      store(i, foldLanes(e, combine, registers[i]), SumTree::getSlot(group));
    tree.merge(group, [&](Index slot) {
      for (auto [i, combine] : llvm::enumerate(combiners)) {
        Value left = load(i, slot - 1);
        store(i, combine(left, load(i, slot)), slot - 1);
      }
    });
  };

  // A row of one group leaves its register for a caller that folds several.
  Value isLong = columns > kGroupTerms;
  auto identities =
      llvm::map_to_vector(combiners, [&](const Combiner &combine) {
        return combine.getIdentity(lanes / 2);
      });
  SmallVector<Value> last =
      e.loop(0, tree.leaves, 1, identities, [&](Index group, ValueRange) {
        Index begin = group * kGroupTerms;
        SmallVector<Value> registers =
            emitGroup({begin, min(begin + kGroupTerms, columns)});
        e.when(isLong, [&] { push(group, registers); });
        return registers;
      });
  auto getRoots = [&] {
    SmallVector<Value> roots;
    for (auto [i, identity] : llvm::enumerate(identities))
      roots.push_back(
          vector::InsertOp::create(e, load(i, e.index(0)), identity, 0));
    return roots;
  };
  return e.choose(isLong, ValueRange(last).getTypes(), getRoots,
                  [&] { return last; });
}
