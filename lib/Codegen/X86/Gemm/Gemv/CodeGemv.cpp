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
/// Columns often lie a power of two apart, and so in one set of the cache. This
/// many words of each are copied together before they are transposed.
constexpr int64_t kCopiedWords = 64;

int64_t Gemv::getCodeStageSize(const Problem &problem) {
  return (kBlockTerms + kCopiedWords) * kMostVectors * problem.lanes;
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
        Index word = span.begin / perWord % kCopiedWords;
        e.when(equal(word, 0), [&] { copy(column, span.begin); });
        transpose(word);
        SmallVector<Value> sums(height * vectors, getZero());
        SmallVector<Value> ahead = findAhead(column, span.begin);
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
  Value viewCopy() {
    Layout layout(e, stage);
    return buildView(e, layout.getBase(),
                     layout.getOffset({e.index(segment * width)}),
                     {width, kCopiedWords}, {kCopiedWords});
  }

  /// Columns beyond the edge repeat the last.
  void copy(Index column, Index k) {
    Point first = origin;
    first[problem.k] = (origin[problem.k] + k) / perWord;
    auto copyAll = [&](bool isWhole) {
      e.loop(0, width, 1, [&](Index i) {
        Point start = advance(first, problem.n, min(column + i, columns - 1));
        for (int64_t word = 0; word < kCopiedWords; word += lanes) {
          Lanes along = {problem.k, lanes};
          if (!isWhole)
            along.count = e.index(lanes);
          e.store(words.load(e, advance(start, problem.k, word), along), copied,
                  {i, e.index(word)});
        }
      });
    };
    e.when(
        k + kCopiedWords * perWord <= stepsK, [&] { copyAll(true); },
        [&] { copyAll(false); });
  }

  /// Fills the stage with the segment that starts at `word` of the copy.
  void transpose(Index word) {
    constexpr unsigned kColumn = 0, kWord = 1;
    GemmOperand source(Access(copied, e.getMultiDimIdentityMap(2)),
                       ContractOp::kRhs, dot, kWord, e.index(kCopiedWords));
    int64_t tall = TransposedColumns::getHeight(source);
    e.loop(0, width, lanes, [&](Index left) {
      TransposedColumns square(e, source, kWord, kColumn, lanes, {zero, word},
                               left, std::nullopt);
      e.loop(0, segment / perWord, tall, [&](Index top) {
        square.load(top, std::nullopt, [&](int64_t row, int64_t, Value vector) {
          e.store(vector, stage, (top + row) * width + left);
        });
      });
    });
  }

  /// As much of the next columns as a segment reads, as a run for each vector.
  /// Memory serves them fastest in its own order.
  SmallVector<Value> findAhead(Index column, Index k) {
    Index length = roundUp(stepsK, segment);
    Layout layout(e, codes);
    SmallVector<Value> runs;
    for (int64_t first = 0; first < width; first += lanes) {
      Index done = k * width + first * segment;
      Point start = advance(advance(origin, problem.k, done % length),
                            problem.n, column + width + done / length);
      int64_t size = segment / perWord * lanes * 32 / bits;
      runs.push_back(
          buildView(e, layout.getBase(), layout.getOffset(start), {size}, {}));
      // A run that is not aligned reaches into one more line.
      e.prefetch(runs.back(), e.index(size - 1), /*locality=*/3);
    }
    return runs;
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

  SmallVector<Value> multiplyRun(Index column, Span span, ValueRange ahead,
                                 ValueRange before) {
    SmallVector<SmallVector<Value>> gathered(vectors);
    for (int64_t i = 0; i < vectors; ++i)
      for (const Access &side : prologue.sideInputs)
        gathered[i].push_back(side.variesAlong(problem.n)
                                  ? gather(side, column + i * lanes, span.begin)
                                  : nullptr);
    auto multiplyWord = [&](Index word, SmallVector<Value> sums) {
      for (Value next : ahead)
        e.prefetch(next, word % segment / perWord * (lanes * 32 / bits),
                   /*locality=*/3);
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
  /// `[column, word]`, behind the transposed words.
  Value copied = viewCopy();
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
