// The tile of `ldmatrix` and `mma.sync`: m16n8k16 for 16-bit floats and
// m16n8k32 for bytes. Both take 32 bytes of K in a step.
//
// A lane is thread t = lane % 4 of group g = lane / 4. Of an 8 x 16 byte matrix
// of either operand it holds word t of line g, and of an 8 x 8 matrix of
// accumulators columns 2t and 2t + 1 of row g.

#include "Tile.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// The lines of a patch, which one `ldmatrix` loads.
constexpr int64_t kPatch = 16;
constexpr int64_t kHalf = 8;
constexpr int64_t kStepBytes = 32;

namespace {

/// A word for either half of the lines and either half of a step, in the order
/// in which `mma.sync` takes them, since it needs neighbouring registers: lines
/// count fastest on the left, and steps on the right.
using Patch = std::array<Value, 4>;

class MmaTile : public Tile, WarpPart {
public:
  explicit MmaTile(const WarpPart &part)
      : WarpPart(part), patchesM(schedule.warpM / kPatch),
        halvesN(schedule.warpN / kHalf), hasHalfAccs(problem.accType.isF16()),
        fragmentSize(hasHalfAccs ? 2 : 4) {}

  // The accumulator fragments form a matrix. If the left operand is summed, one
  // more column is that operand times ones; likewise one more row for the
  // right.
  SmallVector<Value> getZeros() const override {
    Value zero = hasHalfAccs ? buildZeros(e, 2, problem.accType)
                             : e.zero(problem.accType);
    return SmallVector<Value>(getHeight() * getLength() * fragmentSize, zero);
  }

  SmallVector<Value> multiply(Index stage, ValueRange before) const override {
    SmallVector<Value> accs(before);
    Value ones = e.intConstant(e.getI32Type(), 0x01010101);
    int64_t steps =
        schedule.getBlockK(problem.op) * lhs.elementBytes / kStepBytes;
    for (int64_t step = 0; step < steps; ++step) {
      SmallVector<Patch> a, b;
      for (int64_t i = 0; i < patchesM; ++i)
        a.push_back(loadPatch(lhs, stage, row, i, step));
      for (int64_t j = 0; j < halvesN / 2; ++j)
        b.push_back(loadPatch(rhs, stage, column, j, step));
      a.push_back({ones, ones, ones, ones});
      b.push_back(a.back());
      for (int64_t i = 0; i < getHeight(); ++i)
        for (int64_t j = 0; j < getLength(); ++j)
          if (i < patchesM || j < halvesN)
            multiplyFragments(
                e, {a[i], lhs.type, lhs.operand.isUnsigned},
                {ArrayRef(b[j / 2]).slice(j % 2 * 2, 2), rhs.type,
                 rhs.operand.isUnsigned},
                MutableArrayRef(accs).slice(getFragment(i, j), fragmentSize));
    }
    return accs;
  }

  void store(ValueRange accs, const SharedAccs &to) const override {
    Shared shared(e);
    Index group = lane / 4, pair = lane % 4 * 2;
    // Stores columns 2t and 2t + 1 of the upper or lower half of a fragment.
    auto storePair = [&](int64_t i, int64_t j, int64_t half,
                         function_ref<Index(Index)> locate) {
      ValueRange own = accs.slice(getFragment(i, j) + half * fragmentSize / 2,
                                  fragmentSize / 2);
      auto at = [&](int64_t next) {
        return locate(getLine(rhs, column, j, pair + next));
      };
      if (rhs.isInterleaved) {
        shared.store(own[0], at(0));
        return shared.store(own[1], at(1));
      }
      shared.store(hasHalfAccs
                       ? own[0]
                       : vector::FromElementsOp::create(
                             e, VectorType::get(2, problem.accType), own),
                   at(0));
    };
    for (int64_t half = 0; half < 2 * patchesM; ++half)
      for (int64_t j = 0; j < halvesN; ++j)
        storePair(half / 2, j, half % 2, [&](Index at) {
          return to.locate(getLine(lhs, row, half, group), at);
        });
    if (problem.lhs.isSummed)
      e.when(equal(column + pair, 0), [&] {
        for (int64_t half = 0; half < 2 * patchesM; ++half)
          shared.store(accs[getFragment(half / 2, halvesN) + half % 2 * 2],
                       to.locateLhs(getLine(lhs, row, half, group)));
      });
    if (problem.rhs.isSummed)
      e.when(equal(row + group, 0), [&] {
        for (int64_t j = 0; j < halvesN; ++j)
          storePair(patchesM, j, 0, [&](Index at) { return to.locateRhs(at); });
      });
  }

private:
  int64_t getHeight() const { return patchesM + problem.rhs.isSummed; }
  int64_t getLength() const { return halvesN + problem.lhs.isSummed; }
  int64_t getFragment(int64_t i, int64_t j) const {
    return (i * getLength() + j) * fragmentSize;
  }

  /// The row or column of the block that is line `line` of a half patch.
  static Index getLine(const StagedOperand &operand, Index first, int64_t half,
                       Index line) {
    if (operand.isInterleaved)
      return first + line * 2 + (half / 2 * kPatch + half % 2);
    return first + line + half * kHalf;
  }

  /// Each eight lanes give the rows of one matrix.
  Patch loadPatch(const StagedOperand &operand, Index stage, Index first,
                  int64_t patch, int64_t step) const {
    int64_t width = kVectorBytes / operand.elementBytes;
    bool isLhs = &operand == &lhs;
    auto locate = [&] {
      Index line = lane % kHalf, fast = lane / kHalf % 2, slow = lane / kPatch;
      if (operand.isInterleaved)
        return operand.locate(slow * width + line / 2 * 4 + fast * 2 + line % 2,
                              first / width, 2 * step * width, patch);
      Index ofLines = isLhs ? fast : slow, ofStep = isLhs ? slow : fast;
      if (operand.isKMajor)
        return operand.locate(first + ofLines * kHalf + line, ofStep,
                              patch * kPatch, 2 * step);
      return operand.locate(ofStep * width + line, first / width + ofLines,
                            2 * step * width, 2 * patch);
    };
    Type i32 = e.getI32Type();
    Patch loaded = loadMatrices(
        e, Shared(e).getPointer(operand.getOffset(stage) + locate()),
        !operand.isKMajor);
    if (!operand.isInterleaved)
      return loaded;
    // A word has two k of two lines. Two words make four k of either line.
    auto pick = [&](size_t i, int64_t bytes) -> Value {
      return LLVM::CallIntrinsicOp::create(
                 e, i32, e.getStringAttr("llvm.nvvm.prmt"),
                 ValueRange{loaded[i], loaded[i + 1],
                            e.intConstant(i32, bytes)})
          .getResult(0);
    };
    constexpr int64_t kEven = 0x6420, kOdd = 0x7531;
    loaded = {pick(0, kEven), pick(0, kOdd), pick(2, kEven), pick(2, kOdd)};
    if (!isLhs)
      std::swap(loaded[1], loaded[2]);
    return loaded;
  }

  int64_t patchesM, halvesN;
  /// Accumulators of f16 come in pairs.
  bool hasHalfAccs;
  /// The values of a 16 x 8 fragment of accumulators.
  int64_t fragmentSize;
};

} // namespace

std::unique_ptr<Tile> nvvm::createMmaTile(const WarpPart &part) {
  return std::make_unique<MmaTile>(part);
}
