// A block takes a tile of 32 x 32 iterations:
//
//   for each transposed input
//     warps read along its rows, and write columns of shared memory
//   synchronize
//   warps run the body along the rows of the result
//
// A row of shared memory has one spare element, so that a column meets every
// bank.

#include "Nests.h"

#include "../Utils/GlobalAccess.h"
#include "../Utils/Launch.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

constexpr int64_t kSide = kWarpSize, kWarps = kMaxThreads / kWarpSize;
/// More tiles would cost occupancy.
constexpr size_t kMaxTiles = 4;
/// A shorter static loop would leave most of a tile empty.
constexpr int64_t kShortestLoop = 8;

static std::optional<unsigned> findInnermostLoop(const LinalgLoops &nest,
                                                 OpOperand &operand) {
  for (unsigned loop : nest.parallel)
    if (Access(operand).isInnermost(loop) &&
        nest.sizes[loop].getConstant().value_or(kSide) >= kShortestLoop)
      return loop;
  return std::nullopt;
}

bool nvvm::launchTransposing(const LinalgLoops &nest) {
  linalg::LinalgOp op = nest.op;
  Emitter &e = nest.e;
  if (!nest.serial.empty() || nest.hasGuards() || op.getNumDpsInits() == 0)
    return false;
  std::optional<unsigned> across =
      findInnermostLoop(nest, *op.getDpsInitOperand(0));
  std::optional<unsigned> down;
  SmallVector<OpOperand *> inputs;
  int64_t bytes = 4;
  for (OpOperand *input : op.getDpsInputOperands()) {
    Access access(*input);
    std::optional<unsigned> own = findInnermostLoop(nest, *input);
    if (!across || !own || own == across || own != down.value_or(*own) ||
        !access.variesAlong(*across) || inputs.size() == kMaxTiles ||
        !op.payloadUsesValueFromOperand(input) ||
        !access.getElementType().isIntOrFloat() || access.getElementBits() > 64)
      continue;
    down = own;
    inputs.push_back(input);
    bytes = std::max(bytes, getByteSize(access.getElementType()));
  }
  if (!across || !down)
    return false;

  LoopGroup tiles(e, nest.parallel, [&](unsigned loop) {
    return loop == across || loop == down ? ceilDiv(nest.sizes[loop], kSide)
                                          : nest.sizes[loop];
  });
  int64_t tileBytes = kSide * (kSide + 1) * bytes;
  auto emitTile = [&](const Thread &thread, Index number) {
    Shared shared(e);
    Point corner = tiles.place(nest.getOrigin(), number);
    corner[*down] = corner[*down] * kSide;
    corner[*across] = corner[*across] * kSide;
    auto getPoint = [&](Index row, Index column) {
      return advance(advance(corner, *down, row), *across, column);
    };
    auto locate = [&](int64_t input, Index row, Index column) {
      return (row * (kSide + 1) + column) * bytes + input * tileBytes;
    };
    for (int64_t i = 0; i < std::ssize(inputs); ++i) {
      // Clamped and unrolled, the loads are all in flight together.
      SmallVector<Value> elements;
      for (int64_t first = 0; first < kSide; first += kWarps) {
        Point at = getPoint(thread.getLane(), thread.getWarp() + first);
        for (unsigned loop : {*down, *across})
          at[loop] = min(at[loop], nest.sizes[loop] - 1);
        elements.push_back(Access(*inputs[i]).loadScalar(e, at));
      }
      for (int64_t first = 0; first < kSide; first += kWarps)
        shared.store(elements[first / kWarps],
                     locate(i, thread.getLane(), thread.getWarp() + first));
    }
    syncBlock(e);
    e.loop(thread.getWarp(), kSide, kWarps, [&](Index row) {
      Point at = getPoint(row, thread.getLane());
      Value exists = at[*down] < nest.sizes[*down];
      e.when(e.both(exists, at[*across] < nest.sizes[*across]), [&] {
        IRMapping elements;
        for (int64_t i = 0; i < std::ssize(inputs); ++i) {
          Value element = op.getMatchingBlockArgument(inputs[i]);
          elements.map(element, shared.load(element.getType(),
                                            locate(i, row, thread.getLane())));
        }
        nest.emitScalarStep(at, {}, elements);
      });
    });
    syncBlock(e);
  };
  Grid grid = {"transpose", min(tiles.size, kMaxBlocks), kMaxThreads,
               std::ssize(inputs) * tileBytes};
  launch(e, grid, [&](const Thread &thread) {
    e.loop(thread.block, tiles.size, thread.numBlocks,
           [&](Index number) { emitTile(thread, number); });
  });
  return true;
}
