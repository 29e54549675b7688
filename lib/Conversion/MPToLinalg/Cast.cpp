// Lowers mp.cast to one pointwise linalg.generic.

#include "Lowering.h"

#include "mp/Support/FloatConversion.h"
#include "mp/Support/Random.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// The row-major position of the current element, as an i64.
static Value buildPosition(Emitter &e, ArrayRef<Index> sizes) {
  Index position = e.index(0);
  for (auto [dim, size] : llvm::enumerate(sizes))
    position = position * size + e.loopIndex(dim);
  return arith::IndexCastOp::create(e, e.getI64Type(), position);
}

static Value lowerCast(Emitter &e, mp::CastOp op,
                       Converted<mp::CastOp> operands) {
  Value input = operands.getInput().front();
  RankedTensorType type = op.getType();
  auto to = cast<FloatType>(type.getElementType());
  SmallVector<Index> sizes = e.dims(input);

  // Where nothing is lost the roundings agree, and the default is cheapest.
  FloatConversion conversion{.saturate = op.getSaturate()};
  if (!holdsExactly(to, cast<FloatType>(getElementTypeOrSelf(input))))
    conversion.rounding = op.getRounding();
  Value key = conversion.rounding == FloatRounding::Stochastic
                  ? buildRandomKey(e, operands.getSeed().front())
                  : nullptr;

  auto convert = [&](ValueRange elements) {
    if (key)
      conversion.draw = buildRandomDraw(e, key, buildPosition(e, sizes));
    return conversion.emit(e, elements[0], to);
  };
  return buildLoops(e, type.getRank(), readInPlace(input),
                    buildEmpty(e, type, sizes), convert);
}

void mp::populateCastPatterns(const TypeConverter &converter,
                              RewritePatternSet &patterns) {
  patterns.add<Lowering<mp::CastOp, lowerCast>>(converter,
                                                patterns.getContext());
}
