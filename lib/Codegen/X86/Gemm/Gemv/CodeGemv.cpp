// The GEMV kernel for quantized weights that are contiguous along K.
//
// Lanes must run along N. Transposing the codes as i32 words, before their
// prologue, moves four or eight k with the shuffles that one f32 would take:
//
//   for each two vectors of columns
//     for each 64 k                     transpose their words into the stage
//       for each run of equal scales    gather those
//         for each word, and each k in it: run the prologue, and multiply

#include "Gemv.h"

#include "../../Threading/Partition.h"
#include "../Packing/Transpose.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;

/// Enough chains to keep up with the prologue.
constexpr int64_t kVectors = 2;

int64_t Gemv::getCodeStageSize(const Problem &problem) {
  return kBlockTerms * kVectors * problem.lanes;
}

namespace {
class CodeGemv : Gemv {
public:
  CodeGemv(const Gemv &gemv, Value stage, int64_t height)
      : Gemv(gemv), stage(stage), height(height) {
    for (const Access &side : prologue.sideInputs)
      while (side.variesAlong(problem.n) && !isUniform(side, problem.k, run))
        run /= 2;
  }

  void emit() {
    start(roundUp(columns, width));
    e.loop(0, columns, width, [&](Index column) {
      forEachSpan({zero, stepsK}, segment, [&](Span span) {
        Value isWhole = equal(span.size(), segment);
        e.when(
            isWhole, [&] { fill(column, span, /*isWhole=*/true); },
            [&] { fill(column, span, /*isWhole=*/false); });
        prefetch(column, span.begin);
        SmallVector<Value> sums = multiplySegment(column, span);
        for (int64_t i = 0; i < std::ssize(sums); ++i) {
          Index row = e.index(i / kVectors), at = column + i % kVectors * lanes;
          storeAcc(add(e, loadAcc(row, at), sums[i]), row, at);
        }
      });
    });
  }

private:
  void fill(Index column, Span span, bool isWhole) {
    Point first = origin;
    first[problem.k] = (origin[problem.k] + span.begin) / perWord;
    int64_t tall = TransposedColumns::getHeight(words);
    Index count =
        isWhole ? e.index(segment / perWord) : ceilDiv(span.size(), perWord);
    e.loop(0, width, TransposedColumns::getWidth(words, lanes),
           [&](Index left) {
             TransposedColumns source(e, words, problem.k, problem.n, lanes,
                                      first, column + left, columns);
             e.loop(0, count, tall, [&](Index top) {
               source.load(
                   top, isWhole ? std::nullopt : std::optional(count - top),
                   [&](int64_t row, int64_t lane, Value vector) {
                     e.store(vector, stage, (top + row) * width + left + lane);
                   });
             });
           });
  }

  /// As much of the next columns as a segment reads, in the order of memory.
  void prefetch(Index column, Index k) {
    constexpr int64_t kRun = 4;
    int64_t line = kCacheLineBits / 32 * perWord;
    Index length = roundUp(stepsK, kRun * line);
    for (int64_t done = 0; done < width * segment; done += kRun * line) {
      Index flat = k * width + done;
      Point at = advance(advance(origin, problem.k, flat % length), problem.n,
                         column + width + flat / length);
      for (int64_t i = 0; i < kRun; ++i)
        problem.rhs.getAccess().prefetch(e, advance(at, problem.k, i * line));
    }
  }

  /// A vector of `side` for the columns from `first` on. Those beyond the edge
  /// repeat the last.
  Value loadSide(const Access &side, Index first, Index k) {
    Point at = advance(origin, problem.k, k);
    if (!side.variesAlong(problem.n))
      return broadcast(e, side.loadScalar(e, at), lanes);
    first = min(first, columns - 1);
    at = advance(at, problem.n, first);
    auto load = [&](std::optional<Index> count) {
      return side.load(e, at, {problem.n, lanes, count});
    };
    return e.choose(
        first + lanes <= columns, VectorType::get(lanes, side.getElementType()),
        [&] { return load(std::nullopt); },
        [&] { return load(columns - first); });
  }

  /// The code at `place` in each word.
  Value extract(Value packed, Index place) {
    const Access &codes = problem.rhs.getAccess();
    int64_t bits = problem.rhs.getStoredBits();
    Bits shift(place / (perWord * bits / 32) * bits, 32);
    Bits low = Bits(e, packed) >> Bits(e, broadcast(e, shift, lanes));
    return low.truncate(codes.getElementBits()).as(codes.getElementType());
  }

  SmallVector<Value> multiplySegment(Index column, Span span) {
    SmallVector<Value> sums(height * kVectors, getZero());
    return e.loop(
        span.begin, span.end, run, sums, [&](Index begin, ValueRange outer) {
          std::array<DenseMap<const Access *, Value>, kVectors> gathered;
          for (const Access &side : prologue.sideInputs)
            for (int64_t i = 0; i < kVectors && side.variesAlong(problem.n);
                 ++i)
              gathered[i][&side] = loadSide(side, column + i * lanes, begin);

          auto multiplyStep = [&](Index first, Index place, ValueRange before) {
            SmallVector<Value> after(before), weights;
            for (int64_t i = 0; i < kVectors; ++i) {
              Index word = (first - span.begin) / perWord;
              Value packed =
                  loadVector(e, stage, word * width + i * lanes, lanes);
              Value values = prologue.apply(
                  e, extract(packed, place), [&](const Access &side) {
                    if (Value known = gathered[i].lookup(&side))
                      return known;
                    // Shifts follow the place alone, which is a constant.
                    std::optional<Repetition> own =
                        Repetition::match(side.getMap(), problem.k);
                    bool isLocal =
                        own && own->period > 0 && perWord % own->period == 0;
                    Point at = advance(origin, problem.k, first + place);
                    if (isLocal)
                      at[problem.k] = place;
                    return broadcast(e, side.loadScalar(e, at), lanes);
                  });
              weights.push_back(problem.rhs.widen(e, values));
            }
            for (int64_t row = 0; row < height; ++row) {
              Value left = loadLhs(e.index(row), first + place);
              for (int64_t i = 0; i < kVectors; ++i) {
                Value &sum = after[row * kVectors + i];
                sum = dot.multiplyAdd(e, left, weights[i], sum);
              }
            }
            return after;
          };
          Index end = min(begin + run, span.end),
                wholeEnd = roundDown(end, perWord);
          SmallVector<Value> state = e.loop(
              begin, wholeEnd, perWord, outer, [&](Index k, ValueRange in) {
                SmallVector<Value> next(in);
                for (int64_t place = 0; place < perWord; ++place)
                  next = multiplyStep(k, e.index(place), next);
                return next;
              });
          return e.loop(0, end - wholeEnd, 1, state,
                        [&](Index place, ValueRange in) {
                          return multiplyStep(wholeEnd, place, in);
                        });
        });
  }

  Value stage;
  int64_t height;
  const Prologue &prologue = problem.rhs.getPrologue();
  GemmOperand words = problem.rhs.asWords();
  int64_t perWord = words.getStepSize(), width = kVectors * lanes;
  /// So many k share the side inputs that vary along N.
  int64_t run = segment;
  Index zero = e.index(0);
};
} // namespace

// Spare rows multiply whatever the scratch memory holds, and are never read.
void Gemv::emitCodes(Value stage, int64_t mostRows) const {
  auto emit = [&](auto &self, int64_t height) -> void {
    auto run = [&] { CodeGemv(*this, stage, height).emit(); };
    if (height >= mostRows)
      return run();
    e.when(problem.sizeM <= height, run, [&] {
      self(self, std::min(height == 1 ? 4 : 2 * height, mostRows));
    });
  };
  emit(emit, 1);
}
