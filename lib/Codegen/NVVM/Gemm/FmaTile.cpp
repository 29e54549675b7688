// The tile of plain multiply-adds, for any types. The lanes of a warp form a
// 4 x 8 grid. It continues each sum's chain in increasing k.

#include "Tile.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

constexpr int64_t kLanesM = 4, kLanesN = 8;

namespace {

/// The rows, or the columns, that one lane has.
struct Lines {
  const StagedOperand &staged;
  Index first, lane;
  int64_t numLanes, count;
  /// The elements of one load.
  int64_t run;

  /// Neighbouring lanes read neighbouring memory, or neighbouring rows of it.
  Index getFirst() const { return first + lane * (staged.isKMajor ? 1 : run); }
  int64_t getDistance(int64_t line) const {
    return staged.isKMajor ? line * numLanes
                           : line / run * run * numLanes + line % run;
  }
  Index get(int64_t line) const { return getFirst() + getDistance(line); }
};

class FmaTile : public Tile, WarpPart {
public:
  explicit FmaTile(const WarpPart &part)
      : WarpPart(part),
        run(std::min<int64_t>(
            4, kVectorBytes / std::max(lhs.elementBytes, rhs.elementBytes))),
        rows{lhs, row, lane / kLanesN, kLanesM, schedule.warpM / kLanesM, run},
        columns{rhs, column, lane % kLanesN, kLanesN, schedule.warpN / kLanesN,
                run} {}

  // A vector for each row, then any sums of the left operand and of the right.
  SmallVector<Value> getZeros() const override {
    SmallVector<Value> zeros(rows.count,
                             buildZeros(e, columns.count, problem.accType));
    if (problem.lhs.isSummed)
      zeros.push_back(buildZeros(e, rows.count, problem.accType));
    if (problem.rhs.isSummed)
      zeros.push_back(zeros.front());
    return zeros;
  }

  SmallVector<Value> multiply(Index stage, ValueRange start) const override {
    auto addRun = [&](Index k, ValueRange before) {
      SmallVector<Value> accs(before);
      SmallVector<Value> left = load(rows, stage, k);
      SmallVector<Value> right = load(columns, stage, k);
      for (auto [a, b] : llvm::zip_equal(left, right)) {
        for (int64_t i = 0; i < rows.count; ++i)
          accs[i] = multiplyAdd(e, broadcast(e, extract(a, i), columns.count),
                                b, accs[i]);
        if (problem.lhs.isSummed)
          accs[rows.count] = add(e, accs[rows.count], a);
        if (problem.rhs.isSummed)
          accs.back() = add(e, accs.back(), b);
      }
      return accs;
    };
    return e.loop(0, schedule.getBlockK(problem.op), run, start, addRun);
  }

  void store(ValueRange accs, const SharedAccs &to) const override {
    Shared shared(e);
    int64_t together = rhs.isKMajor ? 1 : run;
    for (int64_t i = 0; i < rows.count; ++i)
      for (int64_t j = 0; j < columns.count; j += together)
        shared.store(slice(e, accs[i], j, together),
                     to.locate(rows.get(i), columns.get(j)));
    if (problem.lhs.isSummed)
      e.when(equal(columns.getFirst(), 0), [&] {
        for (int64_t i = 0; i < rows.count; ++i)
          shared.store(extract(accs[rows.count], i), to.locateLhs(rows.get(i)));
      });
    if (problem.rhs.isSummed)
      e.when(equal(rows.getFirst(), 0), [&] {
        for (int64_t j = 0; j < columns.count; ++j)
          shared.store(extract(accs.back(), j), to.locateRhs(columns.get(j)));
      });
  }

private:
  Value extract(Value vector, int64_t i) const {
    return vector::ExtractOp::create(e, vector, i);
  }

  /// For each step of the run from `k` on, a vector with all of `lines`.
  SmallVector<Value> load(const Lines &lines, Index stage, Index k) const {
    const StagedOperand &staged = lines.staged;
    auto loadRun = [&](Index byte) {
      return staged.operand.widen(
          e,
          Shared(e).load(VectorType::get(run, staged.type),
                         staged.getOffset(stage) + byte),
          problem.accType);
    };
    SmallVector<SmallVector<Value>> steps(run);
    if (staged.isKMajor) {
      Index byte = k * staged.elementBytes;
      for (int64_t line = 0; line < lines.count; ++line) {
        Value values =
            loadRun(staged.locate(lines.getFirst(), byte / kVectorBytes,
                                  lines.getDistance(line)) +
                    byte % kVectorBytes);
        for (int64_t step = 0; step < run; ++step)
          steps[step].push_back(extract(values, step));
      }
    } else {
      for (int64_t step = 0; step < run; ++step)
        for (int64_t line = 0; line < lines.count; line += run) {
          Value values = loadRun(staged.locate(k, e.index(0), step) +
                                 lines.get(line) * staged.elementBytes);
          for (int64_t i = 0; i < run; ++i)
            steps[step].push_back(extract(values, i));
        }
    }
    return llvm::map_to_vector(steps, [&](ArrayRef<Value> step) -> Value {
      return vector::FromElementsOp::create(
          e, VectorType::get(lines.count, problem.accType), step);
    });
  }

  int64_t run;
  Lines rows, columns;
};

} // namespace

std::unique_ptr<Tile> nvvm::createFmaTile(const WarpPart &part) {
  return std::make_unique<FmaTile>(part);
}
