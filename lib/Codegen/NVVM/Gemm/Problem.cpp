#include "Problem.h"

#include "mp/Support/Bits.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

static GlobalAccess getInput(ContractOp op, unsigned input) {
  return {op.getInputs()[input], op.getMap(input), op.getSymbols()};
}

static int64_t getFieldBits(ContractOp op, ContractOp::InputPosition side) {
  return side == ContractOp::kRhs
             ? static_cast<int64_t>(op.getFieldBits().value_or(0))
             : 0;
}

Type nvvm::getFactorType(ContractOp op, ContractOp::InputPosition side) {
  Builder b(op.getContext());
  if (int64_t bits = getFieldBits(op, side))
    return op.hasScales() ? Type(b.getF32Type()) : b.getIntegerType(bits);
  return getElementTypeOrSelf(op.getInputs()[side]);
}

Factor::Factor(ContractOp op, ContractOp::InputPosition side, LoopGroup free)
    : access(getInput(op, side)), free(std::move(free)),
      fieldBits(getFieldBits(op, side)), isUnsigned(op.isUnsigned(side)),
      isSummed(op.needsSumOf(side)) {
  if (fieldBits && op.hasScales())
    scales = getInput(op, ContractOp::kScales);
}

Value Factor::isAligned(Emitter &e, unsigned loop, int64_t width) const {
  Value aligned = access.isAligned(e, loop, width);
  return scales ? e.both(aligned, scales->isAligned(e, loop, width)) : aligned;
}

Factor::Elements Factor::load(Emitter &e, const Point &point,
                              const Lanes &lanes) const {
  return {access.load(e, point, lanes),
          scales ? scales->load(e, point, lanes) : nullptr};
}

Value Factor::widen(Emitter &e, Value values, Type type) const {
  if (!type.isInteger())
    return e.convertFloat(values, type);
  unsigned width = type.getIntOrFloatBitWidth();
  return getElementTypeOrSelf(values).getIntOrFloatBitWidth() > width
             ? Bits(e, values).truncate(width)
             : Bits(e, values).extend(width, isUnsigned);
}

Value Factor::expand(Emitter &e, Elements elements, Index place,
                     Type type) const {
  if (!fieldBits)
    return widen(e, elements.data, type);
  // A float's fraction can take a field where it lies in half a word, so the
  // fields of one half share their shift.
  int64_t low = scales ? place.getConstant().value_or(0) * fieldBits % 16 : 0;
  auto words = cast<VectorType>(elements.data.getType());
  Value shift = e.convertInteger(place * fieldBits - low, e.getI32Type());
  Bits fields = Bits(e, elements.data) >>
                Bits(e, broadcast(e, shift, words.getNumElements()));
  if (!scales) {
    Bits raised = fields << (32 - fieldBits);
    return widen(e,
                 isUnsigned ? raised >> (32 - fieldBits)
                            : raised.shiftSigned(32 - fieldBits),
                 type);
  }
  // Conversions are slow. With its sign flipped, a field under the exponent of
  // 2^(23 - low) is a float that is too large by a constant.
  int64_t sign = int64_t{1} << (fieldBits - 1), exponent = 23 - low;
  Value raised = ((fields & ((2 * sign - 1) << low)) ^
                  ((127 + exponent) << 23 | sign << low))
                     .as(e.getF32Type());
  auto excess = static_cast<double>((int64_t{1} << exponent) + sign);
  Value values = arith::SubFOp::create(
      e, raised, e.floatConstant(raised.getType(), excess));
  return widen(e, arith::MulFOp::create(e, values, elements.scales), type);
}

Product::Product(Emitter &e, ContractOp op)
    : GemmDims(e, op), acc(op.getAccType()), lhs(op, ContractOp::kLhs, rows),
      rhs(op, ContractOp::kRhs, columns),
      dest(op.getDest(), e.getMultiDimIdentityMap(op.getRank())) {
  for (unsigned i = op.getFirstExtra(); i < op.getInputs().size(); ++i)
    extras.push_back(getInput(op, i));
}

Value Product::isResultAligned(int64_t width) const {
  Value aligned = e.both(equal(sizeN % width, 0), dest.isAligned(e, n, width));
  for (const GlobalAccess &extra : extras)
    aligned = e.both(aligned, extra.isAligned(e, n, width));
  return aligned;
}

void Product::finish(const Point &point, Value sums, Value lhsSums,
                     Value rhsSums) const {
  int64_t width = cast<VectorType>(sums.getType()).getNumElements();
  SmallVector<Value> arguments = {sums};
  if (op.isInteger())
    for (Value ofFactor : {lhsSums, rhsSums})
      arguments.push_back(ofFactor ? ofFactor : buildZeros(e, width, acc));
  for (const GlobalAccess &extra : extras)
    arguments.push_back(extra.load(e, point, {n, width}));
  dest.store(e, emitOnVectors(e, op.getEpilogue().front(), arguments, width),
             point, {n, width});
}

Value nvvm::multiplyAdd(Emitter &e, Value a, Value b, Value sum) {
  Type type = getElementTypeOrSelf(sum);
  if (type.isInteger())
    return add(e, sum, arith::MulIOp::create(e, a, b));
  if (type.getIntOrFloatBitWidth() < 32)
    return add(e, sum, arith::MulFOp::create(e, a, b));
  return math::FmaOp::create(e, a, b, sum);
}

Value nvvm::buildZeros(Emitter &e, int64_t width, Type type) {
  return buildZero(e, VectorType::get(width, type));
}
