// The constraints of ops on values that are not constants. Each tensor is
// reduced to its least and its greatest value, and the rest is scalar.

#include "Lowering.h"

#include "Reduced.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/ConvOperands.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

namespace {

/// An `IntegerRange` at run time.
struct Extremes {
  Index min, max;
};

class ValueGuards {
public:
  explicit ValueGuards(Operation *op)
      : e(op), prefix((op->getName().getStringRef() + ": ").str()) {}

  void require(ArrayRef<QuantParameter> parameters) {
    for (const QuantParameter &parameter : parameters) {
      IntegerRange allowed = parameter.allowed;
      if (parameter.real) {
        // The verifier has checked a constant.
        if (FloatAttr scalar;
            !matchPattern(parameter.value, m_Constant<FloatAttr>(&scalar)) &&
            !getConstantElements(parameter.value))
          e.guard(buildIsAllowedScale(parameter),
                  prefix + describe(parameter) + " must be " +
                      parameter.describeScales());
      } else if (!allowed.contains(parameter.getStaticRange())) {
        SmallVector<MessagePart> message = {
            prefix, describe(parameter), " must be from ", e.index(allowed.min),
            " to ", e.index(allowed.max)};
        // A kernel shows the scalar arguments of a guard of its own accord.
        if (isa<TensorType>(parameter.value.getType())) {
          Extremes x = getExtremes(parameter);
          message.append({", but has the value ",
                          e.select(x.min < allowed.min, x.min, x.max)});
        }
        e.guard(buildIsAllowed(parameter), MP_ERROR_VALUE, message);
      }
    }
  }

  void insert(PackWeightsOp op) {
    if (!op.getType().hasScales())
      return;
    QuantParameter weights{"weights", op.getWeights()};
    weights.real = e.getF32Type();
    e.guard(buildIsAllowedScale(weights),
            prefix + describe(weights) +
                " must be finite in f32 to be stored as integers");
  }

  void insert(LookupWeightsOp op) {
    Value indices = op.getIndices();
    auto same = [](Value x) { return x; };
    Index least =
        buildReduced<arith::MinSIOp>(e, indices, op.getIndexType(), 0, same);
    Index most =
        buildReduced<arith::MaxSIOp>(e, indices, op.getIndexType(), -1, same);
    Index rows = e.index(e.createOrFold<PackedDimOp>(op.getWeights(), 0));
    Value isAbove = least >= 0;
    Index culprit = e.select(isAbove, most, least);
    e.guard(e.both(isAbove, most < rows), MP_ERROR_INDEX,
            {prefix, describeArgument(indices).value_or("indices"), " holds ",
             culprit, ", but the weights have ", rows, " rows"});
  }

  void insert(QuantizedMatmulOp op) {
    MatmulOperands operands(op);
    requireSumFits(op.getParameters(), operands.getK(),
                   NamedValue("lhs", op.getLhs())[operands.a.reduced]);
  }

  void insert(ConvOp op) {
    if (op.sumsIntegers())
      requireSumFits(op.getParameters(), op.getK(),
                     ConvOperands(op).getNumTerms());
  }

private:
  void requireSumFits(const ProductParameters &p, int64_t staticK,
                      const SizeExpr &numTerms) {
    if (p.alwaysFits(staticK))
      return;

    Extremes bias = getExtremes(p.bias);
    e.guard(buildIsAllowed(p.bias), MP_ERROR_OVERFLOW,
            {prefix, "the magnitude of ", describe(p.bias),
             " must fit the accumulator: ", p.getCure()});
    auto reach = [&](const QuantParameter &zeroPoint) {
      Extremes z = getExtremes(zeroPoint);
      return max(e.index(zeroPoint.allowed.max) - z.min,
                 z.max - zeroPoint.allowed.min);
    };
    Index room =
        e.index(p.bias.allowed.max) - max(bias.max, e.index(0) - bias.min);
    Index aReach = reach(p.aZeroPoint);
    Index safe = room / (aReach * reach(p.bZeroPoint));
    Index sizeK = e.index(numTerms.build(e, e.getLoc()));
    e.guard(sizeK <= safe, MP_ERROR_OVERFLOW,
            {prefix, "the sum could overflow: K is ", sizeK,
             ", but the largest safe K is ", safe, "; ", p.getCure()});
  }

  static std::string describe(const QuantParameter &parameter) {
    if (!parameter.value)
      return parameter.name.str();
    return describeArgument(parameter.value).value_or(parameter.name.str());
  }

  Value buildIsAllowed(const QuantParameter &parameter) {
    Extremes x = getExtremes(parameter);
    Value isAbove = x.min >= parameter.allowed.min;
    return e.both(isAbove, x.max <= parameter.allowed.max);
  }

  /// Magnitudes are ordered as their bits are, with NaN above infinity.
  Value buildIsAllowedScale(const QuantParameter &parameter) {
    auto real = cast<FloatType>(parameter.real);
    Type intType = e.getIntegerType(real.getWidth());
    auto toBits = [&](Value x) {
      return e.bitcast(math::AbsFOp::create(e, e.convertFloat(x, real)),
                       intType);
    };
    APInt infinity = APFloat::getInf(real.getFloatSemantics()).bitcastToAPInt();
    Value allowed =
        buildReduced<arith::MaxSIOp>(e, parameter.value, intType, 1, toBits) <
        infinity.getSExtValue();
    if (!parameter.divides)
      return allowed;
    return e.both(allowed, buildReduced<arith::MinSIOp>(
                               e, parameter.value, intType, 1, toBits) > 0);
  }

  /// A tensor counts as also holding the most harmless value, so that an empty
  /// one needs no case of its own.
  Extremes getExtremes(const QuantParameter &parameter) {
    if (std::optional<IntegerRange> range = parameter.getConstantRange())
      return {e.index(range->min), e.index(range->max)};
    if (auto known = extremes.find(parameter.name); known != extremes.end())
      return known->second;
    Value value = parameter.value;
    Type intType =
        e.getIntegerType(getElementTypeOrSelf(value).isInteger(64) ? 64 : 32);
    auto extend = [&](Value x) {
      return widenInteger(e, x, intType, parameter.isUnsigned);
    };
    int64_t harmless = parameter.allowed.getMiddle();
    Extremes found{
        buildReduced<arith::MinSIOp>(e, value, intType, harmless, extend),
        buildReduced<arith::MaxSIOp>(e, value, intType, harmless, extend)};
    extremes.try_emplace(parameter.name, found);
    return found;
  }

  Emitter e;
  std::string prefix;
  DenseMap<StringRef, Extremes> extremes;
};

} // namespace

void mp::insertValueGuards(Operation *op) {
  ValueGuards guards(op);
  guards.require(Constraints::of(op).parameters);
  TypeSwitch<Operation *>(op)
      .Case<PackWeightsOp, LookupWeightsOp, QuantizedMatmulOp, ConvOp>(
          [&](auto typed) { guards.insert(typed); });
}
