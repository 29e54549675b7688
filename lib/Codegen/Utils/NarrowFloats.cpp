#include "mp/Codegen/Utils/NarrowFloats.h"

#include "mp/Dialect/MP/IR/Constants.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Whether the elements are floats that are stored but not computed with.
static bool isNarrow(Type type) {
  Type element = getElementTypeOrSelf(type);
  return isSmallFloat(element) || element.isF16() || element.isBF16();
}

// An f64 that is rounded to odd keeps in its last bit whether it is exact, so
// rounding it again to fewer digits gives what rounding once would.

/// `a * b + c`, where the product is exact.
static Value multiplyAddToOdd(Emitter &e, ValueRange operands) {
  auto minus = [&](Value a, Value b) -> Value {
    return arith::SubFOp::create(e, a, b);
  };
  Value product = arith::MulFOp::create(e, operands[0], operands[1]);
  Value sum = arith::AddFOp::create(e, product, operands[2]);
  Value addend = minus(sum, product);
  Value productError = minus(product, minus(sum, addend));
  Value error =
      arith::AddFOp::create(e, productError, minus(operands[2], addend));
  Value isInexact = e.compare(arith::CmpFPredicate::ONE, error,
                              e.floatConstant(sum.getType(), 0));
  Bits bits(e, sum);
  Bits truncated = bits - ((bits ^ Bits(e, error)) >> 63);
  return (truncated | 1).where(isInexact, bits).as(e.getF64Type());
}

/// An i64 near `x` that converts exactly, to `x` rounded to odd.
static Value roundIntegerToOdd(Emitter &e, Value x, bool isUnsigned) {
  constexpr uint64_t kExact = uint64_t{1} << 53, kLow = (1 << 11) - 1;
  Bits bits(e, x);
  Value fits = isUnsigned
                   ? bits.isBelowUnsigned(bits.constant(kExact))
                   : (bits + kExact).isBelowUnsigned(bits.constant(2 * kExact));
  return bits.where(fits, (bits | ((bits & kLow) + kLow)) & ~kLow);
}

/// f32 has more than twice the digits of any narrow type, so rounding a sum,
/// product, quotient or root twice gives what rounding once would.
void mp::widenNarrowArithmetic(Operation *op) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) ||
      isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp, arith::ExtFOp,
          arith::TruncFOp>(op))
    return;
  Emitter e(op);
  Type wide = isa<math::FmaOp, arith::SIToFPOp, arith::UIToFPOp>(op)
                  ? Type(e.getF64Type())
                  : e.getF32Type();
  for (OpOperand &operand : op->getOpOperands())
    if (isNarrow(operand.get().getType()))
      operand.set(e.convertFloat(operand.get(), wide));
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op) &&
      isNarrow(op->getResult(0).getType()) &&
      getElementTypeOrSelf(op->getOperand(0)).isInteger(64))
    op->setOperand(
        0, roundIntegerToOdd(e, op->getOperand(0), isa<arith::UIToFPOp>(op)));
  if (auto fma = dyn_cast<math::FmaOp>(op); fma && isNarrow(fma.getType()))
    return replaceOp(fma, e.convertFloat(multiplyAddToOdd(e, op->getOperands()),
                                         getElementTypeOrSelf(fma.getType())));
  e.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    Type narrow = getElementTypeOrSelf(result);
    if (!isNarrow(narrow))
      continue;
    result.setType(withElementType(result.getType(), wide));
    Value rounded = e.convertFloat(result, narrow);
    result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
  }
}

FailureOr<FloatConversion> mp::matchFloatConversion(Operation *op,
                                                    StringRef target) {
  Type from = getElementTypeOrSelf(op->getOperand(0)),
       to = getElementTypeOrSelf(op->getResult(0));
  auto isKnown = [](Type type) {
    return isStorageFloat(type) || isSmallFloat(type);
  };
  if (isa<Float8E8M0FNUType>(to))
    return emitError(op->getLoc())
           << "cannot round to " << to << ", for which front ends disagree on "
           << "the direction: compute its bits, and use 'arith.bitcast'";
  if (!isKnown(from) || !isKnown(to))
    return emitError(op->getLoc())
           << "cannot convert " << from << " to " << to << " on " << target;
  FloatConversion conversion;
  if (auto truncation = dyn_cast<arith::TruncFOp>(op)) {
    constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
    arith::RoundingMode mode = truncation.getRoundingmode().value_or(kNearest);
    if (mode == arith::RoundingMode::toward_zero)
      conversion.rounding = FloatRounding::TowardZero;
    else if (mode != kNearest)
      return emitError(op->getLoc())
             << target << " kernels round to nearest even or toward zero only";
  }
  return conversion;
}

static void restoreType(Operation *call, FunctionType type) {
  ImplicitLocOpBuilder builder(call->getLoc(), call);
  for (auto [operand, own] :
       llvm::zip_equal(call->getOpOperands(), type.getInputs()))
    operand.set(builder.createOrFold<LLVM::BitcastOp>(own, operand.get()));
  builder.setInsertionPointAfter(call);
  for (auto [result, own] :
       llvm::zip_equal(call->getResults(), type.getResults())) {
    if (result.getType() == own)
      continue;
    auto hidden = LLVM::BitcastOp::create(builder, result.getType(), result);
    result.replaceAllUsesExcept(hidden, hidden);
    result.setType(own);
  }
}

void mp::hideFloats(Operation *root, function_ref<bool(Type)> isHidden) {
  auto hide = [](Type type) {
    return IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth());
  };
  // An intrinsic computes with its floats, and must keep their type.
  SmallVector<std::pair<LLVM::CallIntrinsicOp, FunctionType>> calls;
  root->walk([&](LLVM::CallIntrinsicOp call) {
    calls.emplace_back(call, FunctionType::get(root->getContext(),
                                               call->getOperandTypes(),
                                               call->getResultTypes()));
  });

  AttrTypeReplacer replacer;
  replacer.addReplacement([&](FloatType type) -> Type {
    return isHidden(type) ? Type(hide(type)) : type;
  });
  replacer.addReplacement([&](FloatAttr value) -> Attribute {
    if (!isHidden(value.getType()))
      return value;
    return IntegerAttr::get(hide(value.getType()),
                            value.getValue().bitcastToAPInt());
  });
  replacer.addReplacement([&](DenseFPElementsAttr values) -> Attribute {
    Type element = values.getElementType();
    if (!isHidden(element))
      return values;
    // A bitcast would copy the data. The context keeps it for the resource.
    if (ArrayRef<char> data = getLargeData(values); !data.empty())
      return DenseResourceElementsAttr::get(
          values.getType().clone(hide(element)), "bits",
          UnmanagedAsmResourceBlob::allocateWithAlign(data, alignof(uint64_t)));
    return values.bitcast(hide(element));
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);

  for (auto [call, type] : calls)
    restoreType(call, type);
}
