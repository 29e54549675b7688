// Gives each worker of a parallel loop its own copy of a buffer of the body.

#ifndef MP_CODEGEN_UTILS_WORKERBUFFERS_H
#define MP_CODEGEN_UTILS_WORKERBUFFERS_H

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::mp {

bool canBePerWorker(memref::AllocOp alloc, scf::ParallelOp loop);

/// Replaces `alloc` by the row `worker` of a buffer that `outside` allocates.
/// Rows are `gap` elements apart.
void makePerWorker(memref::AllocOp alloc, Emitter &outside, Value numWorkers,
                   Value worker, int64_t gap);

/// The most bytes that `alloc` takes in an iteration of `loop`, computed before
/// the loop, or null. As in `buildUpperBound`, no size may be negative.
Value boundBytes(memref::AllocOp alloc, scf::ParallelOp loop);

/// Replaces `alloc`, which takes at most `bytes`, by the part `worker` of a
/// buffer that `outside` allocates. Parts are `gap` bytes apart.
void makePerWorker(memref::AllocOp alloc, Value bytes, Emitter &outside,
                   Value numWorkers, Value worker, int64_t gap);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_WORKERBUFFERS_H
