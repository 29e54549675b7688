// Packs integer weights into the i32 panels of the layout word16_v1, and
// unpacks them. An i32 holds consecutive k of one row, the lowest bits first.

#include "Lowering.h"
#include "mp/Support/Bits.h"

#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace mlir::mp;

static constexpr int64_t kWidth = PackedType::kPanelWidth;

/// A scale keeps 16 significant bits, so that multiplying it by an 8-bit
/// integer is exact in f32.
static constexpr int64_t kScaleMask = ~0xff;

static int64_t getBits(PackedType type) {
  return type.getElementType().getIntOrFloatBitWidth();
}

/// The integer that the largest weight of a group is quantized to.
static int64_t getLargest(PackedType type) {
  return IntegerRange::of(type.getElementType()).max;
}

static Index getGroup(PackedType type, Index k) {
  return type.getGroupSize() == PackedType::kPerChannel
             ? k.getEmitter().index(0)
             : k / type.getGroupSize();
}

Value mp::buildUnpackedInteger(Emitter &e, Panels panels, Index n, Index k) {
  PackedType type = panels.type;
  int64_t perI32 = type.getElementsPerI32();
  Index panel = n / kWidth, lane = n % kWidth;
  Bits packed(e, e.load(panels.data, {panel, k / perI32, lane}));
  Value q =
      (packed >> Bits(k % perI32 * getBits(type), 32)).truncate(getBits(type));
  if (!type.hasScales())
    return q;
  Value scale = e.load(panels.scales, {panel, getGroup(type, k), lane});
  // `reassoc` lets a contraction apply the scale to its accumulator instead.
  return arith::MulFOp::create(e, arith::SIToFPOp::create(e, e.getF32Type(), q),
                               scale, arith::FastMathFlags::reassoc);
}

namespace {
/// Emits IR that packs at run time.
class Packer {
public:
  Packer(Emitter &e, PackedType type, Value weights, bool transposed)
      : e(e), type(type), weights(weights), transposed(transposed),
        rows(e.dim(weights, transposed ? 1 : 0)),
        sizeK(e.dim(weights, transposed ? 0 : 1)) {}

  SmallVector<Value> buildParts() {
    if (!type.hasScales())
      return {buildPanels(nullptr), rows, sizeK};
    Value scales = buildScales();
    return {buildPanels(scales), rows, sizeK, scales};
  }

private:
  Value read(Index n, Index k) {
    Value x = transposed ? e.load(weights, {k, n}) : e.load(weights, {n, k});
    return type.hasScales() ? e.convertFloat(x, e.getF32Type()) : x;
  }

  Value buildScales() {
    bool isPerChannel = type.getGroupSize() == PackedType::kPerChannel;
    Index size = isPerChannel ? sizeK : e.index(type.getGroupSize());
    Index groups = isPerChannel ? e.index(1) : ceilDiv(sizeK, size);
    Type f32 = e.getF32Type(), i32 = e.getI32Type();
    auto buildScale = [&](Index n, Index group) {
      // Finite magnitudes are ordered as their bits are.
      auto [least, greatest] = getMagnitudeLimits(getLargest(type));
      auto bitsOf = [&](const APFloat &x) {
        return e.intConstant(i32, x.bitcastToAPInt().getSExtValue());
      };
      Index first = group * size;
      auto keepLarger = [&](Index k, Value sofar) {
        Value x = e.bitcast(math::AbsFOp::create(e, read(n, k)), i32);
        return arith::MaxSIOp::create(e, sofar, x);
      };
      Value largest = e.carry(first, min(first + size, sizeK), 1, bitsOf(least),
                              keepLarger);
      largest = arith::MinSIOp::create(e, largest, bitsOf(greatest));
      Value scale = arith::DivFOp::create(
          e, e.bitcast(largest, f32),
          e.floatConstant(f32, static_cast<double>(getLargest(type))));
      return (Bits(e, scale) & kScaleMask).as(f32);
    };
    return buildLanes(e, type.getScalesType(), rows, groups, buildScale);
  }

  Value buildPanels(Value scales) {
    int64_t perI32 = type.getElementsPerI32(), largest = getLargest(type);
    Type i32 = e.getI32Type();
    auto buildI32 = [&](Index n, Index step) {
      Index first = step * perI32;
      Value scale;
      if (scales)
        scale = e.load(scales, {n / kWidth, getGroup(type, first), n % kWidth});
      Bits zero(e, e.intConstant(i32, 0)), packed = zero;
      for (int64_t i = 0; i < perI32; ++i) {
        Value q = read(n, min(first + i, sizeK - 1));
        if (scale)
          q = e.convertInteger(
              buildQuantized(e, arith::DivFOp::create(e, q, scale), nullptr,
                             {-largest, largest}),
              type.getElementType());
        Value exists = first + i < sizeK;
        packed = packed | Bits(e, q).zeroExtend(32).where(exists, zero)
                              << i * getBits(type);
      }
      return packed;
    };
    return buildLanes(e, type.getPanelsType(), rows, ceilDiv(sizeK, perI32),
                      buildI32);
  }

  Emitter &e;
  PackedType type;
  Value weights;
  bool transposed;
  Index rows, sizeK;
};
} // namespace

SmallVector<Value> mp::packIntegers(Emitter &e, PackedType type, Value weights,
                                    bool transposed) {
  return Packer(e, type, weights, transposed).buildParts();
}

/// Where `[n, step]` lies in a tensor of panels.
static int64_t locate(RankedTensorType panels, int64_t n, int64_t step) {
  return (n / kWidth * panels.getDimSize(1) + step) * kWidth + n % kWidth;
}

// This is all in APFloat, which the compiling thread's MXCSR does not affect.
static std::vector<APFloat> findScales(PackedType type,
                                       DenseElementsAttr weights) {
  RankedTensorType scalesType = type.getScalesType();
  int64_t sizeK = type.getShape()[1];
  int64_t size = type.getGroupSize() == PackedType::kPerChannel
                     ? sizeK
                     : type.getGroupSize();
  auto [least, greatest] = getMagnitudeLimits(getLargest(type));
  auto values = weights.getValues<APFloat>();
  std::vector<APFloat> scales(scalesType.getNumElements(), APFloat(0.0F));
  for (int64_t n = 0; n < type.getShape()[0]; ++n) {
    for (int64_t group = 0; group < scalesType.getDimSize(1); ++group) {
      APFloat largest = least;
      for (int64_t k = group * size; k < std::min((group + 1) * size, sizeK);
           ++k)
        largest = maxnum(largest, abs(values[n * sizeK + k]));
      APFloat scale = minnum(largest, greatest) /
                      APFloat(static_cast<float>(getLargest(type)));
      scales[locate(scalesType, n, group)] =
          APFloat(APFloat::IEEEsingle(), scale.bitcastToAPInt() & kScaleMask);
    }
  }
  return scales;
}

SmallVector<Value> mp::packConstantIntegers(Emitter &e, PackedType type,
                                            DenseElementsAttr weights) {
  int64_t rows = type.getShape()[0], sizeK = type.getShape()[1];
  int64_t perI32 = type.getElementsPerI32();
  RankedTensorType panelsType = type.getPanelsType(), scalesType;
  std::vector<APFloat> scales;
  if (type.hasScales()) {
    scalesType = type.getScalesType();
    scales = findScales(type, weights);
  }
  auto getInteger = [&](int64_t n, int64_t k) -> APInt {
    if (!type.hasScales())
      return weights.getValues<APInt>()[n * sizeK + k];
    int64_t size = type.getGroupSize();
    int64_t group = size == PackedType::kPerChannel ? 0 : k / size;
    APFloat x = weights.getValues<APFloat>()[n * sizeK + k] /
                scales[locate(scalesType, n, group)];
    APSInt q(getBits(type), /*isUnsigned=*/false);
    bool isExact = false;
    x.convertToInteger(q, APFloat::rmNearestTiesToEven, &isExact);
    return std::move(q);
  };

  std::vector<uint32_t> packed(panelsType.getNumElements());
  for (int64_t n = 0; n < rows; ++n)
    for (int64_t k = 0; k < sizeK; ++k)
      packed[locate(panelsType, n, k / perI32)] |=
          getInteger(n, k).getZExtValue() << (k % perI32 * getBits(type));

  SmallVector<Value> parts = {
      arith::ConstantOp::create(
          e, DenseElementsAttr::get(panelsType, ArrayRef(packed))),
      e.index(rows), e.index(sizeK)};
  if (type.hasScales())
    parts.push_back(arith::ConstantOp::create(
        e, DenseElementsAttr::get(scalesType, scales)));
  return parts;
}
