// Divides work among threads, in ways that change no bit.

#ifndef MP_LIB_CODEGEN_X86_THREADING_PARTITION_H
#define MP_LIB_CODEGEN_X86_THREADING_PARTITION_H

#include "../Gemm/Problem.h"

namespace mlir::mp {

struct Span {
  Index begin, end;
  Index size() const { return end - begin; }
};

/// Part `i` of `span` in `count` parts, whose sizes differ by 1 at most.
Span getPart(Span span, Index i, Index count);

/// Runs `body` on each `size` of `span` in turn, and on what is left.
void forEachSpan(Span span, IndexLike size, function_ref<void(Span)> body);

/// Runs `body` on each whole vector of `size` elements, and then on the `count`
/// that are left, if any. A masked store is many times slower than a whole one.
void forEachVector(
    Index size, int64_t lanes,
    function_ref<void(Index first, std::optional<Index> count)> body);

/// The scratch memory of two workers lies this many elements apart. Any closer,
/// and the prefetchers of one would take cache lines that the other writes.
inline constexpr int64_t kWorkerGap = 1088;

/// How many threads `work` is worth, counted in multiply-adds.
Index countWorkers(Index work);

/// Emits an `scf.forall` in which each of `workers` runs `body` on its share of
/// `count` units. In a loop that threads will divide, there is one worker.
void emitWorkers(Emitter &e, Index workers, Index count,
                 function_ref<void(Index worker, Span own)> body);

/// A rectangle of one matrix of the batch, in one split of K.
struct Part {
  Index matrix, split;
  Span rows, columns;
};

/// How many threads `problem` is worth.
Index countWorkers(const Problem &problem);

/// Emits an `scf.forall` over `workers`, each of which runs `body` on its
/// parts. A part has all rows or at least `minRows`, and its columns start at a
/// multiple of `granule`. The result must not be empty.
void emitParts(Emitter &e, const Problem &problem, Index workers, Index splits,
               int64_t minRows, Index granule,
               function_ref<void(Index worker, const Part &)> body);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_THREADING_PARTITION_H
