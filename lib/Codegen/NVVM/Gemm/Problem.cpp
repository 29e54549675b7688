#include "Problem.h"

#include "mp/Support/Bits.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

static GlobalAccess getInput(ContractOp op, unsigned input) {
  return {op.getInputs()[input], op.getMap(input), op.getSymbols()};
}

static int64_t getPackedBits(ContractOp op, ContractOp::InputPosition side) {
  return side == ContractOp::kRhs
             ? static_cast<int64_t>(op.getFieldBits().value_or(0))
             : 0;
}

Type nvvm::getOperandType(ContractOp op, ContractOp::InputPosition side) {
  Builder b(op.getContext());
  if (int64_t bits = getPackedBits(op, side))
    return op.hasScales() ? Type(b.getF32Type()) : b.getIntegerType(bits);
  return op.getOperandType(side);
}

GemmOperand::GemmOperand(const GemmDims &dims, ContractOp::InputPosition side)
    : access(getInput(dims.op, side)), prologue(dims.op, side), k(dims.k),
      free(side == ContractOp::kLhs ? dims.rows : dims.columns),
      packedBits(getPackedBits(dims.op, side)),
      isUnsigned(dims.op.isUnsigned(side)), isSummed(dims.op.needsSumOf(side)) {
  if (packedBits && dims.op.hasScales())
    scales = getInput(dims.op, ContractOp::kScales);
  if (side == ContractOp::kLhs && dims.op.isConvolution())
    taps.emplace(dims);
}

Value GemmOperand::isAligned(Emitter &e, unsigned loop, int64_t width) const {
  Value aligned = access.isAligned(e, loop, width);
  return scales ? e.both(aligned, scales->isAligned(e, loop, width)) : aligned;
}

Value GemmOperand::isInside(Emitter &e, const Point &point) const {
  Value inside = e.boolConstant(true);
  if (taps)
    for (auto [dim, index] : llvm::enumerate(access.getIndices(e, point)))
      inside = e.both(inside, taps->isInside(dim, e.index(index)));
  return inside;
}

Value GemmOperand::loadOne(Emitter &e, const Point &point, Type type) const {
  Value data = e.computeIf(
      isInside(e, point),
      taps && taps->padding ? taps->padding : e.zero(access.getElementType()),
      [&] { return access.loadScalar(e, point); });
  Elements elements = {compute(e, broadcast(e, data, 1), point, {k, 1}),
                       scales ? broadcast(e, scales->loadScalar(e, point), 1)
                              : nullptr};
  return unpack(e, elements, point[k] % getValuesPerElement(), type);
}

Value GemmOperand::compute(Emitter &e, Value elements, const Point &point,
                           const Lanes &lanes) const {
  return prologue.apply(e, elements, [&](const Access &side) -> Value {
    if (isUniform(side, lanes.loop, lanes.width))
      return broadcast(e, side.loadScalar(e, point), lanes.width);
    // What repeats within a vector is the same for all vectors.
    std::optional<Repetition> own =
        Repetition::match(side.getMap(), lanes.loop);
    Point start = point;
    if (own && own->period > 0 && lanes.width % own->period == 0)
      start[lanes.loop] = e.index(0);
    SmallVector<Value> values;
    for (int64_t lane = 0; lane < lanes.width; ++lane) {
      Index place = lanes.count ? min(*lanes.count - 1, lane) : e.index(lane);
      values.push_back(side.loadScalar(e, advance(start, lanes.loop, place)));
    }
    return vector::FromElementsOp::create(
        e, VectorType::get(lanes.width, side.getElementType()), values);
  });
}

Value GemmOperand::widen(Emitter &e, Value values, Type type) const {
  if (!type.isInteger())
    return e.convertFloat(values, type);
  unsigned width = type.getIntOrFloatBitWidth();
  return getElementTypeOrSelf(values).getIntOrFloatBitWidth() > width
             ? Bits(e, values).truncate(width)
             : Bits(e, values).extend(width, isUnsigned);
}

Value GemmOperand::unpack(Emitter &e, Elements elements, Index place,
                          Type type) const {
  if (!packedBits)
    return widen(e, elements.data, type);
  // A float's fraction can take an element anywhere in the low 16 bits, so the
  // elements in one half of the i32 share their shift.
  int64_t low = scales ? place.getConstant().value_or(0) * packedBits % 16 : 0;
  Bits shift(place * packedBits - low, 32);
  Bits shifted = Bits(e, elements.data) >>
                 Bits(e, broadcast(e, shift, countLanes(elements.data)));
  if (!scales) {
    Bits raised = shifted << (32 - packedBits);
    return widen(e,
                 isUnsigned ? raised >> (32 - packedBits)
                            : raised.shiftSigned(32 - packedBits),
                 type);
  }
  // Conversion instructions are slow. With its sign bit flipped, an element
  // under the exponent of 2^(23 - low) is a float that is too large by a
  // constant.
  int64_t sign = int64_t{1} << (packedBits - 1), exponent = 23 - low;
  Value raised = ((shifted & ((2 * sign - 1) << low)) ^
                  ((127 + exponent) << 23 | sign << low))
                     .as(e.getF32Type());
  auto excess = static_cast<double>((int64_t{1} << exponent) + sign);
  Value values = arith::SubFOp::create(
      e, raised, e.floatConstant(raised.getType(), excess));
  return widen(e, arith::MulFOp::create(e, values, elements.scales), type);
}

Problem::Problem(Emitter &e, ContractOp op)
    : GemmDims(e, op), accType(op.getAccType()), lhs(*this, ContractOp::kLhs),
      rhs(*this, ContractOp::kRhs),
      dest(op.getDest(), op.getResultMap(), op.getSymbols()) {
  for (unsigned i = op.getFirstExtra(); i < op.getInputs().size(); ++i)
    extras.push_back(getInput(op, i));
}

Value Problem::isResultAligned(int64_t width) const {
  Value aligned = e.both(equal(sizeN % width, 0), dest.isAligned(e, n, width));
  for (const GlobalAccess &extra : extras)
    aligned = e.both(aligned, extra.isAligned(e, n, width));
  return aligned;
}

void Problem::finish(const Point &point, Value accs, Value lhsSums,
                     Value rhsSums) const {
  int64_t width = countLanes(accs);
  SmallVector<Value> arguments = {accs};
  if (op.isInteger())
    for (Value ofOperand : {lhsSums, rhsSums})
      arguments.push_back(ofOperand ? ofOperand
                                    : buildZeros(e, width, accType));
  for (const GlobalAccess &extra : extras)
    arguments.push_back(extra.load(e, point, {n, width}));
  dest.store(e, emitOnVectors(e, op.getEpilogue().front(), arguments, width),
             point, {n, width});
}

Value nvvm::multiplyAdd(Emitter &e, Value a, Value b, Value acc) {
  Type type = getElementTypeOrSelf(acc);
  if (type.isInteger())
    return add(e, acc, arith::MulIOp::create(e, a, b));
  if (type.getIntOrFloatBitWidth() < 32)
    return add(e, acc, arith::MulFOp::create(e, a, b));
  return math::FmaOp::create(e, a, b, acc);
}

Value nvvm::buildZeros(Emitter &e, int64_t width, Type type) {
  return e.zero(VectorType::get(width, type));
}
