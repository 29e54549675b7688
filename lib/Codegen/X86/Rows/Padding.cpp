#include "Padding.h"

#include "../Threading/Pieces.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Lockstep/LinalgLoops.h"
#include "mp/Codegen/Utils/RowPasses.h"

using namespace mlir;
using namespace mlir::mp;

/// Shorter static rows are better joined, as those of a plain copy are.
constexpr int64_t kShortestRow = 8;

/// Runs `write` on whole vectors that cover `span`, of which the last overlaps
/// the one before. If not even one fits, runs `writeShort`.
static void cover(Span span, int64_t lanes, function_ref<void(Index)> write,
                  function_ref<void()> writeShort) {
  Emitter &e = span.begin.getEmitter();
  auto writeAll = [&] {
    e.loop(span.begin, span.end - lanes, lanes, write);
    write(span.end - lanes);
  };
  e.when(span.size() >= lanes, writeAll, writeShort);
}

static void emitPadding(Emitter &e, Value source, memref::SubViewOp middle,
                        Value scalar, int64_t lanes) {
  Value dest = middle.getSource();
  unsigned column = middle.getType().getRank() - 1;
  AffineMap identity = e.getMultiDimIdentityMap(column + 1);
  Access from(source, identity), to(dest, identity);
  SmallVector<Index> sizes = e.dims(dest), inner = e.dims(source);
  SmallVector<Index> low = e.indices(middle.getMixedOffsets());
  LoopGroup rows(e, llvm::to_vector(llvm::seq(column)),
                 [&](unsigned loop) { return sizes[loop]; });
  Index zero = e.index(0), columns = sizes[column];

  auto emitRow = [&](const Point &start, Span) {
    auto fill = [&](Span span) {
      auto storeVector = [&](Index at) {
        e.store(broadcast(e, scalar, lanes), dest, advance(start, column, at));
      };
      cover(span, lanes, storeVector, [&] {
        e.loop(span.begin, span.end, 1, [&](Index at) {
          e.store(scalar, dest, advance(start, column, at));
        });
      });
    };
    Point read = start;
    Value isInside = inner[column] > 0;
    for (unsigned loop : rows.loops) {
      read[loop] = start[loop] - low[loop];
      isInside = e.both(isInside, isBelowUnsigned(read[loop], inner[loop]));
    }
    auto copy = [&](Index at, std::optional<Index> count) {
      Lanes along = {column, lanes, count};
      to.store(e, from.load(e, advance(read, column, at), along),
               advance(start, column, low[column] + at), along);
    };
    auto emitInside = [&] {
      fill({zero, low[column]});
      cover(
          {zero, inner[column]}, lanes,
          [&](Index at) { copy(at, std::nullopt); },
          [&] { copy(zero, inner[column]); });
      fill({low[column] + inner[column], columns});
    };
    e.when(isInside, emitInside, [&] { fill({zero, columns}); });
  };

  Pieces pieces(rows, columns, std::nullopt);
  Index count = e.select(columns > 0, rows.size, 0);
  Index work = min(count, 1 << 20) * min(columns, 1 << 20) * kMemoryCost;
  emitWorkers(e, max(min(countWorkers(work), count), 1), count,
              [&](Index, Span own) {
                pieces.forEachRow(own, Point(column + 1, zero), emitRow);
              });
}

void mp::lowerPadding(memref::CopyOp copy, const X86Target &target) {
  auto middle = copy.getTarget().getDefiningOp<memref::SubViewOp>();
  auto source = dyn_cast<MemRefType>(copy.getSource().getType());
  Operation *before = copy->getPrevNode();
  while (before && isMemoryEffectFree(before))
    before = before->getPrevNode();
  auto fill = dyn_cast_if_present<linalg::LinalgOp>(before);
  Value scalar = fill ? matchFilledScalar(fill) : nullptr;
  if (!middle || !source || !scalar ||
      fill.getDpsInits().front() != middle.getSource() ||
      !middle.hasUnitStride() || middle.getDroppedDims().any() ||
      source.getRank() < 2 || !isVectorizable(source.getElementType()) ||
      (!source.isDynamicDim(source.getRank() - 1) &&
       source.getShape().back() < kShortestRow) ||
      !middle.getSourceType().isLastDimUnitStride() ||
      mayOverlap(copy.getSource(), middle.getSource()))
    return;
  Emitter e(copy);
  emitPadding(e, copy.getSource(), middle, scalar,
              target.getVectorBits() / source.getElementTypeBitWidth());
  fill.erase();
  copy.erase();
}
