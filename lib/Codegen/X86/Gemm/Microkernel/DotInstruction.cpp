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
                                 int64_t dotK) {
  std::string bits = std::to_string(target.getVectorBits());
  if (!isInteger)
    return target.hasBf16Dot() ? "llvm.x86.avx512bf16.dpbf16ps." + bits : "";
  if (target.hasVnni())
    return (dotK == 4 ? "llvm.x86.avx512.vpdpbusd."
                      : "llvm.x86.avx512.vpdpwssd.") +
           bits;
  if (dotK == 4)
    return "";
  if (bits == "512")
    return "llvm.x86.avx512.pmaddw.d.512";
  return bits == "256" ? "llvm.x86.avx2.pmadd.wd" : "llvm.x86.sse2.pmadd.wd";
}

DotInstruction::DotInstruction(ContractOp op, const Schedule &schedule,
                               const X86Target &target)
    : dotK(schedule.dotK),
      accType(VectorType::get(schedule.lanes, op.getAccType())),
      operandType(dotK == 1
                      ? accType
                      : accType.clone(IntegerType::get(op.getContext(), 32))),
      isInteger(op.isInteger()), lhsUnsigned(op.getLhsUnsigned()),
      rhsUnsigned(op.getRhsUnsigned()),
      fused(!isInteger && target.hasFma() &&
            accType.getElementTypeBitWidth() >= 32),
      isRegister((isInteger || fused) &&
                 schedule.lanes * accType.getElementTypeBitWidth() ==
                     target.getVectorBits()),
      isNarrow(op.getAccType().isInteger(64) && operandsFitSigned(op, 32)),
      targetHasAmx(target.hasAmx(isInteger)),
      shiftsLhs(dotK == 4 && lhsUnsigned == rhsUnsigned &&
                !schedule.usesOnlyAmx(op)),

      isSwapped(schedule.takesFloatPairs(op)) {
  // With AMX, no float product runs on vectors.
  if (dotK > 1 && isRegister && (isInteger || isSwapped))
    intrinsic = findIntrinsic(target, isInteger, dotK);
}

std::string DotInstruction::getName() const {
  return llvm::formatv("k{0}{1}{2}{3}", dotK,
                       needsProof() ? ".dot"
                       : fused      ? ".fma"
                                    : "",
                       rhsUnsigned ? ".u" : "", isNarrow ? ".narrow" : "");
}

DotInstruction DotInstruction::asMultiplyAdds() const {
  DotInstruction plain = *this;
  plain.intrinsic.clear();
  return plain;
}

int64_t DotInstruction::getLhsShift() const {
  if (!shiftsLhs)
    return 0;
  return lhsUnsigned ? -128 : 128;
}

bool DotInstruction::hasUnsignedBytes(Side side) const {
  return dotK == 4 &&
         isUnsigned(side) != (side == ContractOp::kLhs && shiftsLhs);
}

Value DotInstruction::encode(Emitter &e, Value elements, Side side) const {
  Bits encoded = Bits(e, elements).extend(getElementBits(), isUnsigned(side));
  return side == ContractOp::kLhs && getLhsShift() != 0 ? encoded ^ 0x80
                                                        : encoded;
}

Value DotInstruction::widen(Emitter &e, Value loaded, Side side) const {
  if (dotK > 1)
    return loaded;
  if (!isInteger)
    return e.convertFloat(loaded, accType.getElementType());
  return Bits(e, loaded).extend(accType.getElementTypeBitWidth(),
                                isUnsigned(side));
}

Value DotInstruction::buildOnes(Emitter &e) const {
  int64_t ones = 0;
  for (int64_t element = 0; element < dotK; ++element)
    ones |= int64_t{1} << element * getElementBits();
  return e.intConstant(operandType, ones);
}

Value DotInstruction::multiplyFloats(Emitter &e, Value lhs, Value rhs,
                                     Value acc) const {
  if (fused)
    return vector::FMAOp::create(e, lhs, rhs, acc);
  return add(e, acc, arith::MulFOp::create(e, lhs, rhs));
}

Value DotInstruction::multiplyElement(Emitter &e, Value lhs, Value rhs,
                                      int64_t element, Value acc) const {
  int64_t bits = getElementBits();
  auto extract = [&](Value packed, Side side) -> Value {
    Bits own = (Bits(e, packed) >> element * bits).truncate(bits);
    if (isInteger)
      return own.extend(32, hasUnsignedBytes(side));
    return e.convertFloat(own.as(e.getBF16Type()), e.getF32Type());
  };
  Value a = extract(lhs, ContractOp::kLhs);
  Value b = extract(rhs, ContractOp::kRhs);
  return isInteger ? Bits(e, a) * Bits(e, b) + Bits(e, acc)
                   : multiplyFloats(e, a, b, acc);
}

Value DotInstruction::multiplyAdd(Emitter &e, Value lhs, Value rhs,
                                  Value acc) const {
  if (dotK == 1 && !isInteger)
    return multiplyFloats(e, lhs, rhs, acc);
  if (dotK == 1) {
    // Told that the high halves are signs, LLVM picks the cheap vpmuldq.
    auto hint = [&](Value operand) {
      Bits bits(e, operand);
      return isNarrow ? bits.truncate(32).signExtend(64) : bits;
    };
    Bits a = hint(lhs), b = hint(rhs);
    return a * b + Bits(e, acc);
  }
  if (intrinsic.empty()) {
    // vdpbf16ps adds the highest element first.
    for (int64_t element = dotK - 1; element >= 0; --element)
      acc = multiplyElement(e, lhs, rhs, element, acc);
    return acc;
  }

  Type element =
      isInteger ? Type(e.getIntegerType(getElementBits())) : e.getBF16Type();
  SmallVector<Value, 3> arguments = {bitcastLanes(e, lhs, element),
                                     bitcastLanes(e, rhs, element)};
  // vpdpbusd takes its unsigned operand first. With AMX both may have the same
  // signedness, but then the right one is all ones, which are valid as either.
  if (dotK == 4 && !hasUnsignedBytes(ContractOp::kLhs))
    std::swap(arguments[0], arguments[1]);
  bool accumulates = !StringRef(intrinsic).contains("pmadd");
  if (accumulates)
    arguments.insert(arguments.begin(), acc);
  Value result = LLVM::CallIntrinsicOp::create(
                     e, accType, e.getStringAttr(intrinsic), arguments)
                     .getResult(0);
  return accumulates ? result : Bits(e, acc) + Bits(e, result);
}

void DotInstruction::pinOrder(Emitter &e, Value acc) const {
  if (isRegister)
    pinValue(e, acc);
}

Value DotInstruction::hide(Emitter &e, Value vector) const {
  return isRegister ? hideValue(e, vector) : vector;
}
