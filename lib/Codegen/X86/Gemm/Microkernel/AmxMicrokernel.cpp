//   for each 32 rows                 these pass through from L2
//     for each 16 steps of K         the right operand stays in L1
//       load 4 AMX tiles, and multiply 4 times

#include "AmxMicrokernel.h"

#include "../../Threading/Partition.h"

using namespace mlir;
using namespace mlir::mp;

/// The first register of each kind.
constexpr int64_t kAccs = 0, kLhs = 4, kRhs = 6;

void AmxMicrokernel::enclose(Value isSmallM, function_ref<void()> body) {
  e.when(isSmallM, nullptr, [&] { unit.configure(); });
  body();
  e.when(isSmallM, nullptr, [&] { unit.release(); });
}

// Zeros on the right alone would still make NaN of an infinity left here.
void AmxMicrokernel::padLhs(Value lhs, Index rows, Index stepsK) {
  if (problem.op.isInteger())
    return;
  e.loop(0, rows, 1, [&](Index row) {
    e.store(e.intConstant(problem.dot.getOperandType(), 0), lhs, {row, stepsK});
  });
}

AmxMicrokernel::Pair AmxMicrokernel::padRhs(const Pair &amxTiles, Index rows) {
  VectorType type = problem.dot.getOperandType();
  auto pad = [&](int64_t j) {
    AmxTile padded = {
        scratch, {e.index(AmxUnit::kScratchRows + j * kAmxSide), e.index(0)}};
    e.loop(0, rows, 1,
           [&](Index k) { padded.storeRow(amxTiles[j].loadRow(k), k); });
    e.loop(rows, roundUp(rows, kAmxSide), 1,
           [&](Index k) { padded.storeRow(e.intConstant(type, 0), k); });
    return padded;
  };
  return {pad(0), pad(1)};
}

/// The two AMX tiles of the right operand at `k`, `offset` columns further on.
/// Beyond the right edge the last panel repeats, and its results are not used.
static std::array<AmxTile, 2> getRhs(Emitter &e, const AmxCall &call,
                                     int64_t offset, Index k) {
  int64_t width = cast<MemRefType>(call.rhs.getType()).getDimSize(2);
  auto get = [&](Index n) {
    return AmxTile{
        call.rhs,
        {min(n / width, e.dim(call.rhs, 0) - 1), call.rhsK + k, n % width}};
  };
  Index first = call.rhsColumn + offset;
  return {get(first), get(first + kAmxSide)};
}

static void prefetch(Emitter &e, ArrayRef<AmxTile> amxTiles, Span rows) {
  e.loop(rows.begin, rows.end, 1, [&](Index row) {
    for (const AmxTile &tile : amxTiles)
      e.prefetch(tile.memref, tile.getRow(row), /*locality=*/2);
  });
}

void AmxMicrokernel::emitTile(const AmxCall &call, int64_t height, Index row,
                              const Pair &edge) {
  auto forEachAcc = [&](function_ref<void(int64_t tmm, const AmxTile &)> use) {
    for (int64_t i = 0; i < 2 * height; ++i)
      use(kAccs + i,
          {call.accs,
           {row + i / 2 * kAmxSide, call.accColumn + i % 2 * kAmxSide}});
  };
  // These registers are not renamed, so a load waits for the last use of its
  // own. Each comes as late as it can, to overlap the other multiplications.
  auto step = [&](Index k, const Pair &rhs) {
    for (int64_t i = 0; i < height; ++i) {
      unit.load(kLhs + i, {call.lhs, {row + i * kAmxSide, k}},
                /*passesThrough=*/true);
      for (int64_t j = 0; j < 2; ++j) {
        if (i == 0)
          unit.load(kRhs + j, rhs[j]);
        unit.multiply(kAccs + 2 * i + j, kLhs + i, kRhs + j);
      }
    }
  };

  e.when(
      call.resumes,
      [&] { forEachAcc([&](int64_t tmm, auto &at) { unit.load(tmm, at); }); },
      [&] { forEachAcc([&](int64_t tmm, auto &) { unit.zero(tmm); }); });
  Index wholeEnd = roundDown(call.stepsK, kAmxSide);
  // The tiles of a column share the prefetching of the next one.
  Span share =
      getPart({e.index(0), e.index(kAmxSide)}, row / kAmxMicrokernelSide,
              ceilDiv(call.rows, kAmxMicrokernelSide));
  e.loop(0, wholeEnd, kAmxSide, [&](Index k) {
    step(k, getRhs(e, call, 0, k));
    if (call.prefetches)
      prefetch(e, getRhs(e, call, kAmxMicrokernelSide, k), share);
  });
  e.when(wholeEnd < call.stepsK, [&] { step(wholeEnd, edge); });
  forEachAcc([&](int64_t tmm, auto &at) { unit.store(tmm, at); });
}

void AmxMicrokernel::multiply(const AmxCall &call) {
  Index wholeEnd = roundDown(call.stepsK, kAmxSide);
  Pair edge = padRhs(getRhs(e, call, 0, wholeEnd), call.stepsK - wholeEnd);
  Index tallEnd = roundDown(roundUp(call.rows, kAmxSide), kAmxMicrokernelSide);
  e.loop(0, tallEnd, kAmxMicrokernelSide,
         [&](Index row) { emitTile(call, 2, row, edge); });
  e.when(tallEnd < call.rows, [&] { emitTile(call, 1, tallEnd, edge); });
}
