//   %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1]
//   %y = linalg.conv_2d_nchw_fchw ins(%p, %w)
//
// has the rows (n, h, w), the column f and the taps (c, i, j). It reads
//
//   %x                       at [n, c, h + i - 1, w + j - 1], or the padding
//   collapse_shape %w        at [f, k]

#include "Windows.h"

#include "../BodySlice.h"
#include "mp/Codegen/Utils/Fusion.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

/// So few columns would leave most lanes of a vector idle.
constexpr int64_t kFewColumns = 4;

SmallVector<unsigned> mp::getTapLoops(LinalgOp op) {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  unsigned last = loops.back();
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  llvm::erase_if(loops, [&](unsigned loop) { return sizes[loop] == 1; });
  return loops.empty() ? SmallVector<unsigned>{last} : loops;
}

/// Whether `expr` is `loop` times a positive constant, plus what does not
/// depend on it.
static bool isLinearIn(AffineExpr expr, unsigned loop, bool allowStride) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return true;
  AffineExpr left = binary.getLHS(), right = binary.getRHS();
  if (right.isFunctionOfDim(loop))
    std::swap(left, right);
  auto factor = dyn_cast<AffineConstantExpr>(right);
  return !right.isFunctionOfDim(loop) && isLinearIn(left, loop, allowStride) &&
         (expr.getKind() == AffineExprKind::Add ||
          (expr.getKind() == AffineExprKind::Mul && allowStride && factor &&
           factor.getValue() > 0));
}

/// Whether `position` has the form that `mpk.contract` asks of an image.
bool Window::slidesOver(ArrayRef<AffineExpr> position) const {
  unsigned rank = getRank();
  auto rowLoops = llvm::seq<unsigned>(batch.size(), rank - 1);
  auto tapLoops = llvm::seq<unsigned>(rank + 1, rank + 1 + taps.size());
  llvm::SmallBitVector seen(*tapLoops.end());
  for (AffineExpr expr : position) {
    auto uses = [&](unsigned loop) { return expr.isFunctionOfDim(loop); };
    for (unsigned loop : llvm::seq<unsigned>(batch.size(), seen.size())) {
      if (!uses(loop))
        continue;
      if (seen[loop] || loop == rank ||
          !isLinearIn(expr, loop, /*allowStride=*/loop != rank - 1))
        return false;
      seen.set(loop);
    }
    int64_t most = uses(rank - 1) ? 0 : 1;
    if (llvm::count_if(rowLoops, uses) > most ||
        llvm::count_if(tapLoops, uses) > most)
      return false;
  }
  return llvm::all_of(rowLoops, [&](unsigned loop) { return seen[loop]; });
}

Position Window::getLoops(LinalgOp op) const {
  MLIRContext *context = op->getContext();
  Position loops(op.getNumLoops(), getAffineConstantExpr(0, context));
  unsigned next = 0;
  for (unsigned loop : llvm::concat<const unsigned>(batch, rows))
    loops[loop] = getAffineDimExpr(next++, context);
  if (column)
    loops[*column] = getAffineDimExpr(next, context);
  next += 2;
  for (unsigned loop : taps)
    loops[loop] = getAffineDimExpr(next++, context);
  return loops;
}

llvm::Expected<Window> Window::match(LinalgOp op,
                                     ArrayRef<ContractionOperand> operands,
                                     bool hasGemv) {
  Window window;
  window.image = hasWindow(op, operands[0].input) ? 0 : 1;
  window.taps = getTapLoops(op);
  const ContractionOperand &image = operands[window.image];
  AffineMap imageMap = op.getMatchingIndexingMap(image.input);
  AffineMap filterMap =
      op.getMatchingIndexingMap(operands[1 - window.image].input);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  auto isBare = [&](unsigned loop) {
    return llvm::is_contained(imageMap.getResults(),
                              getAffineDimExpr(loop, op->getContext()));
  };
  auto isFew = [&](unsigned loop) {
    return ShapedType::isStatic(sizes[loop]) && sizes[loop] <= kFewColumns;
  };

  SmallVector<unsigned> groups, filters;
  AffineMap resultMap = getResultMap(op);
  for (unsigned dim = 0; dim < resultMap.getNumResults(); ++dim) {
    unsigned loop = resultMap.getDimPosition(dim);
    bool inImage = imageMap.isFunctionOfDim(loop);
    if (sizes[loop] == 1 && (!inImage || isBare(loop)))
      continue;
    if (!filterMap.isFunctionOfDim(loop))
      window.rows.push_back(loop);
    else
      (inImage ? groups : filters).push_back(loop);
  }
  window.isDepthwise = !groups.empty() && llvm::all_of(filters, isFew) &&
                       llvm::none_of(window.taps, [&](unsigned tap) {
                         return isBare(tap) && sizes[tap] != 1;
                       });
  if (window.isDepthwise || !filters.empty())
    window.column = (window.isDepthwise ? groups : filters).pop_back_val();
  window.batch = llvm::to_vector(llvm::concat<unsigned>(groups, filters));

  // With lanes along the last loop of the result, a GEMV reads the image.
  unsigned last = resultMap.getDimPosition(resultMap.getNumResults() - 1);
  AffineExpr innermost = imageMap.getResults().back();
  if (hasGemv && (!window.column || isFew(*window.column)) &&
      llvm::is_contained(window.rows, last) &&
      innermost.isFunctionOfDim(last) &&
      isLinearIn(innermost, last, /*allowStride=*/false))
    return llvm::createStringError("");

  if (window.rows.empty() ||
      !window.slidesOver(
          InputReader::read(op, image.input, window.getLoops(op)).position))
    return llvm::createStringError(
        "an index of its image is not a positive multiple of one loop that the "
        "filter does not use, plus that of one reduction loop");
  if (window.isDepthwise &&
      llvm::any_of(operands, [&](const ContractionOperand &operand) {
        return operand.zeroPoint &&
               llvm::any_of(window.rows, [&](unsigned loop) {
                 return BodySlice(op, operand.zeroPoint).variesWith(loop);
               });
      }))
    return llvm::createStringError("a zero point varies from pixel to pixel");
  return window;
}

Window::Image Window::readImage(InputReader &reader, Input input) const {
  auto advance = [&](std::optional<Input> source) {
    bool fits = source && slidesOver(source->position) &&
                isVectorizable(getElementTypeOrSelf(source->tensor));
    if (fits)
      input = *source;
    return fits;
  };
  while (advance(reader.undoMove(input, /*allowExtension=*/true)) ||
         advance(reader.undoReshape(input)))
    continue;

  auto pad = input.tensor.getDefiningOp<tensor::PadOp>();
  Value padding = pad ? pad.getConstantPaddingValue() : nullptr;
  if (!padding)
    return {input};
  Input source = {stripCasts(pad.getSource()), input.position};
  llvm::SmallBitVector isPadded = pad.getPaddedDims();
  for (unsigned dim : isPadded.set_bits()) {
    AffineExpr &index = source.position[dim];
    if (llvm::none_of(llvm::seq<unsigned>(batch.size(), getRank() - 1),
                      [&](unsigned row) { return index.isFunctionOfDim(row); }))
      return {input};
    index = index - reader.toExpr(reader.e.index(pad.getMixedLowPad()[dim]));
  }
  if (pad->isAncestor(padding.getParentBlock()->getParentOp()))
    padding = reader.e.clone(*padding.getDefiningOp())->getResult(0);
  return {source, padding};
}
