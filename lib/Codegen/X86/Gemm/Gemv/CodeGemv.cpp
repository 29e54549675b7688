// The GEMV kernel for quantized weights that are contiguous along K.
//
// Lanes must run along N. Transposing the codes as i32 words, before their
// prologue, moves four or eight k with the shuffles that one f32 would take:
//
//   for each few vectors of columns
//     for each 64 k                     transpose their words into the stage
//       for each run of equal scales    gather those
//         for each word, and each k in it: run the prologue, and multiply

#include "Gemv.h"

#include "../../Generic/Layout.h"
#include "../../Threading/Partition.h"
#include "../Packing/Transpose.h"
#include "Promotion.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;

/// One row needs this many chains to keep up with its prologue.
constexpr int64_t kMostVectors = 4;

int64_t Gemv::getCodeStageSize(const Problem &problem) {
  return kBlockTerms * kMostVectors * problem.lanes;
}

namespace {
class CodeGemv : Gemv {
public:
  CodeGemv(const Gemv &gemv, Value stage, int64_t height, int64_t vectors)
      : Gemv(gemv), stage(stage), height(height), vectors(vectors) {
    for (const Access &side : prologue.sideInputs)
      while (side.variesAlong(problem.n) && !isUniform(side, problem.k, run))
        run /= 2;
  }

  void emit() {
    start(roundUp(columns, width));
    e.loop(0, columns, width, [&](Index column) {
      forEachSpan({zero, stepsK}, segment, [&](Span span) {
        fill(column, span);
        SmallVector<Value> sums(height * vectors, getZero());
        Value ahead = findAhead(column, span.begin);
        sums = e.loop(span.begin, span.end, run, sums,
                      [&](Index k, ValueRange before) {
                        return multiplyRun(column, {k, min(k + run, span.end)},
                                           ahead, before);
                      });
        for (int64_t i = 0; i < std::ssize(sums); ++i) {
          Index row = e.index(i / vectors), at = column + i % vectors * lanes;
          storeAcc(add(e, loadAcc(row, at), sums[i]), row, at);
        }
      });
    });
  }

private:
  void fill(Index column, Span span) {
    Point first = origin;
    first[problem.k] = (origin[problem.k] + span.begin) / perWord;
    int64_t tall = TransposedColumns::getHeight(words);
    int64_t wide = TransposedColumns::getWidth(words, lanes);
    e.loop(0, width, wide, [&](Index left) {
      auto move = [&](Index top, std::optional<Index> count) {
        TransposedColumns(e, words, problem.k, problem.n, lanes, first,
                          column + left,
                          count ? std::optional(columns) : std::nullopt)
            .load(top, count, [&](int64_t row, int64_t lane, Value vector) {
              e.store(vector, stage, (top + row) * width + left + lane);
            });
      };
      // A line is read at once, as the columns may share a set of the cache.
      auto moveAll = [&] {
        for (int64_t top = 0; top < segment / perWord; top += tall)
          move(e.index(top), std::nullopt);
      };
      auto moveEdge = [&] {
        Index count = ceilDiv(span.size(), perWord);
        e.loop(0, count, tall, [&](Index top) { move(top, count - top); });
      };
      e.when(
          e.both(equal(span.size(), segment), column + left + wide <= columns),
          moveAll, moveEdge);
    });
  }

  /// As much of the next columns as a segment reads. Memory serves them fastest
  /// in its own order.
  Value findAhead(Index column, Index k) {
    Index length = roundUp(stepsK, segment), done = k * width;
    Layout layout(e, codes);
    Index offset =
        layout.getOffset(advance(advance(origin, problem.k, done % length),
                                 problem.n, column + width + done / length));
    return buildView(e, layout.getBase(), offset,
                     {segment / perWord * width * 32 / bits}, {});
  }

  /// A vector of `side` for the columns from `first` on.
  Value gather(const Access &side, Index first, Index k) {
    first = min(first, columns - 1);
    Point at = advance(advance(origin, problem.k, k), problem.n, first);
    auto load = [&](std::optional<Index> count) {
      return side.load(e, at, {problem.n, lanes, count});
    };
    return e.choose(
        first + lanes <= columns, VectorType::get(lanes, side.getElementType()),
        [&] { return load(std::nullopt); },
        [&] { return load(columns - first); });
  }

  /// A side input that all columns share. One that repeats within a word, as
  /// shifts do, needs only the place, which is mostly a constant.
  Value loadShared(const Access &side, Index word, Index place) {
    std::optional<Repetition> own = Repetition::match(side.getMap(), problem.k);
    Point at = advance(origin, problem.k, word + place);
    if (own && own->period > 0 && perWord % own->period == 0)
      at[problem.k] = place;
    return broadcast(e, side.loadScalar(e, at), lanes);
  }

  /// The element of memory that has the code at `place` in each word.
  Value extract(Value packed, Index place) {
    Bits shift(place / (perWord * bits / 32) * bits, 32);
    Bits low = Bits(e, packed) >> Bits(e, broadcast(e, shift, lanes));
    if (codes.getElementType().isInteger() && codes.getElementBits() > 1)
      return low;
    return low.truncate(codes.getElementBits()).as(codes.getElementType());
  }

  /// `gathered` has, for each vector, the side inputs that vary along N.
  SmallVector<Value> multiplyStep(Index word, Index place,
                                  ArrayRef<SmallVector<Value>> gathered,
                                  SmallVector<Value> sums) {
    for (int64_t i = 0; i < vectors; ++i) {
      Index row = word % segment / perWord;
      SmallVector<Value> arguments = {
          extract(loadVector(e, stage, row * width + i * lanes, lanes), place)};
      for (auto [side, known] :
           llvm::zip_equal(prologue.sideInputs, gathered[i]))
        arguments.push_back(known ? known : loadShared(side, word, place));
      Value weights =
          problem.rhs.widen(e, emitPromoted(e, *prologue.body, arguments));
      for (int64_t j = 0; j < height; ++j) {
        Value &sum = sums[j * vectors + i];
        sum =
            dot.multiplyAdd(e, loadLhs(e.index(j), word + place), weights, sum);
      }
    }
    return sums;
  }

  SmallVector<Value> multiplyRun(Index column, Span span, Value ahead,
                                 ValueRange before) {
    SmallVector<SmallVector<Value>> gathered(vectors);
    for (int64_t i = 0; i < vectors; ++i)
      for (const Access &side : prologue.sideInputs)
        gathered[i].push_back(side.variesAlong(problem.n)
                                  ? gather(side, column + i * lanes, span.begin)
                                  : nullptr);
    auto multiplyWord = [&](Index word, SmallVector<Value> sums) {
      int64_t share = width * 32 / bits;
      for (int64_t i = 0; i < share; i += kCacheLineBits / bits)
        e.prefetch(ahead, word % segment / perWord * share + i, /*locality=*/2);
      for (int64_t place = 0; place < perWord; ++place)
        sums = multiplyStep(word, e.index(place), gathered, sums);
      return sums;
    };
    Index wholeEnd = roundDown(span.end, perWord);
    return e.loop(0, span.end - wholeEnd, 1,
                  e.loop(span.begin, wholeEnd, perWord, before, multiplyWord),
                  [&](Index place, ValueRange sums) {
                    return multiplyStep(wholeEnd, place, gathered, sums);
                  });
  }

  Value stage;
  int64_t height, vectors, width = vectors * lanes;
  const Access &codes = problem.rhs.getAccess();
  const Prologue &prologue = problem.rhs.getPrologue();
  GemmOperand words = problem.rhs.asWords();
  int64_t perWord = words.getStepSize(), bits = words.getStoredBits();
  /// So many k share the side inputs that vary along N.
  int64_t run = segment;
  Index zero = e.index(0);
};
} // namespace

// Spare rows multiply whatever the scratch memory holds, and are never read.
void Gemv::emitCodes(Value stage, int64_t mostRows, int64_t granule) const {
  auto emit = [&](auto &self, int64_t height) -> void {
    int64_t vectors = std::min(height == 1 ? kMostVectors : 2, granule / lanes);
    auto run = [&] { CodeGemv(*this, stage, height, vectors).emit(); };
    if (height >= mostRows)
      return run();
    int64_t next = std::min(height == 1 ? 4 : 2 * height, mostRows);
    e.when(problem.sizeM <= height, run, [&] { self(self, next); });
  };
  emit(emit, 1);
}
