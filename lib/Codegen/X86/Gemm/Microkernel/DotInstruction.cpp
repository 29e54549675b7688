#include "DotInstruction.h"

#include "../../Target/Opaque.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;

static std::string findIntrinsic(const X86Target &target, bool isInteger,
                                 int64_t group) {
  std::string bits = std::to_string(target.getVectorBits());
  if (!isInteger)
    return target.hasBf16Dot() ? "llvm.x86.avx512bf16.dpbf16ps." + bits : "";
  if (target.hasVnni())
    return (group == 4 ? "llvm.x86.avx512.vpdpbusd."
                       : "llvm.x86.avx512.vpdpwssd.") +
           bits;
  if (group == 4)
    return "";
  if (bits == "512")
    return "llvm.x86.avx512.pmaddw.d.512";
  return bits == "256" ? "llvm.x86.avx2.pmadd.wd" : "llvm.x86.sse2.pmadd.wd";
}

Multiplier::Multiplier(ContractOp op, const Schedule &schedule,
                       const X86Target &target)
    : group(schedule.dotK),
      sumType(VectorType::get(schedule.lanes, op.getAccType())),
      operandType(group == 1
                      ? sumType
                      : sumType.clone(IntegerType::get(op.getContext(), 32))),
      isInteger(op.isInteger()), lhsUnsigned(op.getLhsUnsigned()),
      rhsUnsigned(op.getRhsUnsigned()),
      fused(!isInteger && target.hasFma() &&
            sumType.getElementTypeBitWidth() >= 32),
      isRegister((isInteger || fused) &&
                 schedule.lanes * sumType.getElementTypeBitWidth() ==
                     target.getVectorBits()),
      isNarrow(op.getAccType().isInteger(64) && factorsFitSigned(op, 32)),
      hasMatrixUnit(target.hasMatrixUnit(isInteger)),
      shiftsLhs(group == 4 && lhsUnsigned == rhsUnsigned &&
                !schedule.usesOnlyMatrixUnit(op)),

      isSwapped(schedule.takesFloatPairs(op)) {
  // The matrix unit leaves no floats to vectors.
  if (group > 1 && isRegister && (isInteger || isSwapped))
    intrinsic = findIntrinsic(target, isInteger, group);
}

std::string Multiplier::getName() const {
  return llvm::formatv("k{0}{1}{2}{3}", group,
                       needsProof() ? ".dot"
                       : fused      ? ".fma"
                                    : "",
                       rhsUnsigned ? ".u" : "", isNarrow ? ".narrow" : "");
}

Multiplier Multiplier::withoutDot() const {
  Multiplier plain = *this;
  plain.intrinsic.clear();
  return plain;
}

int64_t Multiplier::getLhsShift() const {
  if (!shiftsLhs)
    return 0;
  return lhsUnsigned ? -128 : 128;
}

bool Multiplier::hasUnsignedFields(Side side) const {
  return group == 4 &&
         isUnsigned(side) != (side == ContractOp::kLhs && shiftsLhs);
}

Value Multiplier::encode(Emitter &e, Value elements, Side side) const {
  Bits fields = Bits(e, elements).extend(getFieldBits(), isUnsigned(side));
  return side == ContractOp::kLhs && getLhsShift() != 0 ? fields ^ 0x80
                                                        : fields;
}

Value Multiplier::widen(Emitter &e, Value loaded, Side side) const {
  if (group > 1)
    return loaded;
  if (!isInteger)
    return e.convertFloat(loaded, sumType.getElementType());
  return Bits(e, loaded).extend(sumType.getElementTypeBitWidth(),
                                isUnsigned(side));
}

Value Multiplier::buildOnes(Emitter &e) const {
  int64_t ones = 0;
  for (int64_t field = 0; field < group; ++field)
    ones |= int64_t{1} << field * getFieldBits();
  return e.intConstant(operandType, ones);
}

Value Multiplier::multiplyFloats(Emitter &e, Value lhs, Value rhs,
                                 Value sum) const {
  if (fused)
    return vector::FMAOp::create(e, lhs, rhs, sum);
  return add(e, sum, arith::MulFOp::create(e, lhs, rhs));
}

Value Multiplier::multiplyField(Emitter &e, Value lhs, Value rhs, int64_t field,
                                Value sum) const {
  int64_t bits = getFieldBits();
  auto extract = [&](Value word, Side side) -> Value {
    Bits own = (Bits(e, word) >> field * bits).truncate(bits);
    if (isInteger)
      return own.extend(32, hasUnsignedFields(side));
    return e.convertFloat(own.as(e.getBF16Type()), e.getF32Type());
  };
  Value a = extract(lhs, ContractOp::kLhs);
  Value b = extract(rhs, ContractOp::kRhs);
  return isInteger ? Bits(e, a) * Bits(e, b) + Bits(e, sum)
                   : multiplyFloats(e, a, b, sum);
}

Value Multiplier::multiplyAdd(Emitter &e, Value lhs, Value rhs,
                              Value sum) const {
  if (group == 1 && !isInteger)
    return multiplyFloats(e, lhs, rhs, sum);
  if (group == 1) {
    // Told that the high halves are signs, LLVM picks the cheap vpmuldq.
    auto hint = [&](Value operand) {
      Bits bits(e, operand);
      return isNarrow ? bits.truncate(32).signExtend(64) : bits;
    };
    Bits a = hint(lhs), b = hint(rhs);
    return a * b + Bits(e, sum);
  }
  if (intrinsic.empty()) {
    // The highest field comes first in vdpbf16ps.
    for (int64_t field = group - 1; field >= 0; --field)
      sum = multiplyField(e, lhs, rhs, field, sum);
    return sum;
  }

  auto fields = VectorType::get(
      group * sumType.getNumElements(),
      isInteger ? Type(e.getIntegerType(getFieldBits())) : e.getBF16Type());
  SmallVector<Value, 3> arguments = {vector::BitCastOp::create(e, fields, lhs),
                                     vector::BitCastOp::create(e, fields, rhs)};
  // vpdpbusd takes its unsigned operand first. Beside a matrix unit both may be
  // of one kind, but then the right one is only ever ones, which are of either.
  if (group == 4 && !hasUnsignedFields(ContractOp::kLhs))
    std::swap(arguments[0], arguments[1]);
  bool accumulates = !StringRef(intrinsic).contains("pmadd");
  if (accumulates)
    arguments.insert(arguments.begin(), sum);
  Value result = LLVM::CallIntrinsicOp::create(
                     e, sumType, e.getStringAttr(intrinsic), arguments)
                     .getResult(0);
  return accumulates ? result : Bits(e, sum) + Bits(e, result);
}

void Multiplier::pinOrder(Emitter &e, Value sum) const {
  if (isRegister)
    pinValue(e, sum);
}

Value Multiplier::hide(Emitter &e, Value vector) const {
  return isRegister ? hideValue(e, vector) : vector;
}
