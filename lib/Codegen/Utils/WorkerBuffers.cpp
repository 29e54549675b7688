#include "mp/Codegen/Utils/WorkerBuffers.h"

#include "mp/Codegen/Utils/Divisions.h"
#include "mp/Codegen/Utils/ReplaceBuffer.h"
#include "mp/Codegen/Utils/SizeBounds.h"
#include "mp/Codegen/Utils/Storage.h"

using namespace mlir;
using namespace mlir::mp;

static Index pad(Index size, int64_t gap) { return roundUp(size, 64) + gap; }

bool mp::canBePerWorker(memref::AllocOp alloc, scf::ParallelOp loop) {
  MemRefType type = alloc.getType();
  return type.getRank() <= 1 && type.getLayout().isIdentity() &&
         !type.getMemorySpace() && acceptsAnyLayout(alloc) &&
         llvm::all_of(alloc.getDynamicSizes(), [&](Value size) {
           return loop.isDefinedOutsideOfLoop(size);
         });
}

void mp::makePerWorker(memref::AllocOp alloc, Emitter &outside,
                       Value numWorkers, Value worker, int64_t gap) {
  MemRefType type = alloc.getType();
  OpFoldResult one = outside.getIndexAttr(1);
  OpFoldResult size = type.getRank() == 0 ? one : alloc.getMixedSizes().front();
  Index pitch = pad(outside.index(size), gap);
  Value rows = outside.allocate(type.getElementType(),
                                {outside.index(numWorkers), pitch});

  Emitter e(alloc);
  SmallVector<OpFoldResult> offsets = {worker, e.getIndexAttr(0)},
                            sizes = {one, size}, strides = {one, one};
  SmallVector<int64_t> kept(type.getRank(), 1);
  MemRefType rowType = MemRefType::Builder(type).setLayout(
      StridedLayoutAttr::get(e.getContext(), ShapedType::kDynamic, kept));
  replaceBuffer(alloc, memref::SubViewOp::create(e, rowType, rows, offsets,
                                                 sizes, strides));
  alloc.erase();
}

namespace {
/// Moves what computes a value before a loop, if no iteration changes it.
class Hoister {
public:
  explicit Hoister(scf::ParallelOp loop) : loop(loop) {}

  bool hoist(Value value) {
    if (loop.isDefinedOutsideOfLoop(value))
      return true;
    Operation *op = value.getDefiningOp();
    if (!op || op->getNumRegions() > 0 || stuck.contains(op))
      return false;
    if ((!isDivision(op) && !isPure(op)) ||
        !llvm::all_of(op->getOperands(), [&](Value v) { return hoist(v); })) {
      stuck.insert(op);
      return false;
    }
    op->moveBefore(loop);
    // It now runs even where the loop would not have reached it.
    if (isDivision(op))
      disarmDivision(op);
    return true;
  }

private:
  scf::ParallelOp loop;
  DenseSet<Operation *> stuck;
};
} // namespace

Value mp::boundBytes(memref::AllocOp alloc, scf::ParallelOp loop) {
  MemRefType type = alloc.getType();
  if (!type.getLayout().isIdentity() || type.getMemorySpace())
    return nullptr;
  Hoister hoister(loop);
  Emitter e(alloc);
  Index bytes = e.index(getByteSize(type.getElementType()));
  for (OpFoldResult size : alloc.getMixedSizes()) {
    Value bound = buildUpperBound(
        e, e.index(size), [&](Value value) { return hoister.hoist(value); });
    if (!bound)
      return nullptr;
    bytes = bytes * e.index(bound);
  }
  Value result = bytes;
  return hoister.hoist(result) ? result : nullptr;
}

void mp::makePerWorker(memref::AllocOp alloc, Value bytes, Emitter &outside,
                       Value numWorkers, Value worker, int64_t gap) {
  Index pitch = pad(outside.index(bytes), gap);
  Value all =
      outside.allocate(outside.getI8Type(), pitch * outside.index(numWorkers),
                       {}, outside.getI64IntegerAttr(64));
  Emitter e(alloc);
  replaceOp(alloc, memref::ViewOp::create(e, alloc.getType(), all,
                                          e.index(worker) * pitch,
                                          alloc.getDynamicSizes()));
}
