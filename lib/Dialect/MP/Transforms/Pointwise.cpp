#include "Pointwise.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

IndexedTensor mp::indexInOrder(Value tensor) {
  int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
  return {tensor, llvm::to_vector(llvm::seq(rank))};
}

std::optional<Move> mp::matchMove(Operation *op) {
  if (isa_and_present<arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp,
                      arith::ExtUIOp, mp::CastOp>(op) &&
      isa<RankedTensorType>(op->getOperand(0).getType()))
    return Move{indexInOrder(op->getOperand(0)), op};

  auto linalgOp = dyn_cast_if_present<LinalgOp>(op);
  if (!isMap(linalgOp))
    return std::nullopt;
  Value element = getYielded(linalgOp);
  Operation *conversion = element.getDefiningOp();
  if (conversion && conversion->getNumOperands() != 1)
    return std::nullopt;
  OpOperand *input =
      getInputOf(linalgOp, conversion ? conversion->getOperand(0) : element);
  if (!input)
    return std::nullopt;
  AffineMap map = linalgOp.getMatchingIndexingMap(input).compose(
      inversePermutation(getResultMap(linalgOp)));
  if (!map.isProjectedPermutation())
    return std::nullopt;
  Move move{{input->get(), {}}, conversion};
  for (unsigned dim = 0; dim < map.getNumResults(); ++dim)
    move.source.loops.push_back(map.getDimPosition(dim));
  return move;
}

bool mp::isNearestRounding(Operation *op) {
  if (auto cast = dyn_cast_if_present<mp::CastOp>(op))
    return cast.getRounding() == FloatRounding::NearestEven &&
           !cast.getSaturate();
  auto truncation = dyn_cast_if_present<arith::TruncFOp>(op);
  constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
  return truncation &&
         truncation.getRoundingmode().value_or(kNearest) == kNearest;
}

bool mp::isFloatExtension(Operation *op) {
  auto conversion = dyn_cast_if_present<mp::CastOp>(op);
  if (conversion ? conversion.getSaturate()
                 : !isa_and_present<arith::ExtFOp>(op))
    return false;
  auto getType = [](Value value) {
    return cast<FloatType>(getElementTypeOrSelf(value));
  };
  return holdsExactly(getType(op->getResult(0)), getType(op->getOperand(0)));
}

Value mp::buildLinalg(Emitter &e, ArrayRef<IndexedTensor> inputs,
                      const IndexedTensor &dest,
                      function_ref<Value(ValueRange)> body) {
  auto getMap = [&](const IndexedTensor &access) {
    return AffineMap::getMultiDimMapWithTargets(
        inputs.front().loops.size(),
        SmallVector<unsigned>(ArrayRef(access.loops)), e.getContext());
  };
  auto maps = llvm::map_to_vector(inputs, getMap);
  maps.push_back(getMap(dest));
  auto tensors =
      llvm::map_to_vector(inputs, std::mem_fn(&IndexedTensor::tensor));
  linalg::GenericOp op = buildGeneric(e, tensors, dest.tensor, maps, body);
  return op.getNumResults() == 0 ? dest.tensor : op.getResult(0);
}

Value mp::buildConverted(Emitter &e, Value source, Value dest) {
  Type type = getElementTypeOrSelf(dest);
  auto convert = [&](ValueRange x) {
    return type.isInteger() ? e.convertInteger(x[0], type)
                            : e.convertFloat(x[0], type);
  };
  return buildLinalg(e, indexInOrder(source), indexInOrder(dest), convert);
}
