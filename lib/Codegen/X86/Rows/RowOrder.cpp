#include "RowOrder.h"

#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Support/SumTree.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

SmallVector<Value, 2> mp::getFactors(Value term, Block *body, bool hasFma) {
  auto product = term.getDefiningOp<arith::MulFOp>();
  if (hasFma && product && product->getBlock() == body &&
      isa<Float32Type, Float64Type>(term.getType()) &&
      bitEnumContainsAll(product.getFastmath(), arith::FastMathFlags::contract))
    return {product.getLhs(), product.getRhs()};
  return {term};
}

Value mp::addTerm(Emitter &e, const Combiner &combine, Value sofar,
                  ValueRange factors, Value mask) {
  Value next = factors.size() == 1
                   ? combine(sofar, factors[0])
                   : math::FmaOp::create(e, factors[0], factors[1], sofar);
  return mask ? e.where(mask, next, sofar) : next;
}

/// Combines the first `width` pairs of lanes of `a` followed by `b`.
static Value foldPairs(Emitter &e, const Combiner &combine, Value a, Value b,
                       int64_t width) {
  Value even = pickLanes(e, a, b, width, [](int64_t i) { return 2 * i; });
  Value odd = pickLanes(e, a, b, width, [](int64_t i) { return 2 * i + 1; });
  return combine(even, odd);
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
    return rotate(all,
                  turns == 1 ? add() : e.computeIf(at < span.end, front, add));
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

SmallVector<Value> ColumnSweep::emitGroups(Span span, Index shift) const {
  if (!twin)
    return emitGroup(span);
  SmallVector<Combiner> both(combiners);
  both.append(combiners.begin(), combiners.end());
  auto emitBoth = [&](Index at, std::optional<Index> count, ValueRange chains) {
    SmallVector<Value> next =
        emitVector(at, count, chains.take_front(combiners.size()));
    next.append(twin->emitVector(at + shift, count,
                                 chains.drop_front(combiners.size())));
    return next;
  };
  // The twin's terms follow these in memory, which is fastest read in order.
  auto prefetchBoth = [&](Index at, int64_t width) {
    prefetch(at + at - span.begin, 2 * width);
  };
  return ColumnSweep{e, both, lanes, splitsPairs, emitBoth, prefetchBoth}
      .emitGroup(span);
}

SmallVector<Value> ColumnSweep::emitRow(Index columns, ValueRange stacks,
                                        Index owner) const {
  SumTree tree{max(ceilDiv(columns, kGroupTerms), 1)};
  if (combiners.empty() || tree.leaves.getConstant() == 1)
    return emitGroups({e.index(0), columns}, e.index(0));

  // Folding two registers gives one whose lanes add up to the sum of theirs.
  auto load = [&](size_t i, Index slot) {
    return loadVector(e, stacks[i], {owner, slot * (lanes / 2)}, lanes / 2);
  };
  auto store = [&](size_t i, Value vector, Index slot) {
    e.store(vector, stacks[i], {owner, slot * (lanes / 2)});
  };
  auto push = [&](Index group, ValueRange registers) {
    for (size_t i = 0; i < combiners.size(); ++i)
      store(i, registers[i], SumTree::getSlot(group));
    tree.merge(group, [&](Index slot) {
      for (auto [i, combine] : llvm::enumerate(combiners))
        store(i, foldRegisters(e, combine, {load(i, slot - 1), load(i, slot)}),
              slot - 1);
    });
  };

  Value isLong = columns > kGroupTerms;
  size_t count = combiners.size();
  SmallVector<Value> identities;
  for (size_t i = 0; i < (twin ? 2 : 1) * count; ++i)
    identities.push_back(combiners[i % count].getIdentity(lanes / 2));
  Index pairs = twin ? columns / (2 * kGroupTerms) : e.index(0);
  auto emitStep = [&](Index step, ValueRange) {
    Index group = step + min(step, pairs), begin = group * kGroupTerms;
    Index taken = twin ? e.select(step < pairs, 2, 1) : e.index(1);
    SmallVector<Value> registers = emitGroups(
        {begin, min(begin + kGroupTerms, columns)}, (taken - 1) * kGroupTerms);
    e.when(isLong, [&] {
      push(group, registers);
      e.when(taken > 1,
             [&] { push(group + 1, ValueRange(registers).drop_front(count)); });
    });
    return registers;
  };
  SmallVector<Value> last =
      e.loop(0, tree.leaves - pairs, 1, identities, emitStep);
  auto getRoots = [&] {
    SmallVector<Value> roots;
    for (size_t i = 0; i < last.size(); ++i)
      roots.push_back(load(i % count, e.index(0)));
    return roots;
  };
  return e.computeIf(isLong, last, getRoots);
}
