// One step of K on one vector of accumulators: an FMA, `vpmaddwd`, `vpdpbusd`
// or `vdpbf16ps`, or portable ops that stand in for it.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_DOTINSTRUCTION_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_DOTINSTRUCTION_H

#include "../Schedule.h"
#include "mp/Codegen/X86/Target.h"
#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// A step takes `getDotK()` consecutive k. With one, an operand's lane has the
/// accumulator's type. With more it is a packed i32 that holds an element for
/// each: two i16, four bytes or two bf16.
class DotInstruction {
public:
  using Side = ContractOp::InputPosition;

  DotInstruction(ContractOp op, const Schedule &schedule,
                 const X86Target &target);

  int64_t getDotK() const { return dotK; }
  int64_t getElementBits() const { return 32 / dotK; }
  int64_t getLanes() const { return accType.getNumElements(); }
  VectorType getAccType() const { return accType; }
  VectorType getOperandType() const { return operandType; }
  bool isFused() const { return fused; }
  /// Whether a step is right only for operands that pass `cannotFlush`.
  bool needsProof() const { return !isInteger && !intrinsic.empty(); }
  /// The same steps, in ops that are right for all.
  DotInstruction asMultiplyAdds() const;
  /// Whether the first k of a step is in the high half, which `vdpbf16ps` adds
  /// first.
  bool swapsPairs() const { return isSwapped; }
  /// Whether the target has AMX for these types.
  bool hasAmx() const { return targetHasAmx; }
  /// Differs between instances that emit different code for the same types.
  std::string getName() const;

  /// What `encode` adds to each element of the left operand. Vectors multiply
  /// bytes only as one unsigned and one signed, so it changes sides if it must.
  int64_t getLhsShift() const;
  /// Whether `encode` gives unsigned bytes.
  bool hasUnsignedBytes(Side side) const;

  /// Turns a vector of elements into the integers that a packed i32 holds.
  Value encode(Emitter &e, Value elements, Side side) const;
  /// Turns what was loaded, elements or packed i32, into an operand.
  Value widen(Emitter &e, Value loaded, Side side) const;
  /// An integer operand whose elements are all 1.
  Value buildOnes(Emitter &e) const;

  Value multiplyAdd(Emitter &e, Value lhs, Value rhs, Value acc) const;
  /// The same for one element of each packed i32, in portable ops.
  Value multiplyElement(Emitter &e, Value lhs, Value rhs, int64_t element,
                        Value acc) const;

  /// Emits nothing, but keeps LLVM's scheduler from moving `acc` past its
  /// neighbours. A CPU deals multiply-adds to its ports as they come, so only a
  /// regular order keeps both busy: worth a tenth of a 4-row tile on Zen 3.
  void pinOrder(Emitter &e, Value acc) const;
  /// `vector`, in a register that LLVM cannot see through or hoist.
  Value hide(Emitter &e, Value vector) const;

private:
  bool isUnsigned(Side side) const {
    return side == ContractOp::kLhs ? lhsUnsigned : rhsUnsigned;
  }
  Value multiplyFloats(Emitter &e, Value lhs, Value rhs, Value acc) const;

  int64_t dotK;
  VectorType accType, operandType;
  bool isInteger, lhsUnsigned, rhsUnsigned, fused;
  /// Whether each operand, and the accumulator, is exactly one register.
  bool isRegister;
  /// Whether the operands of an i64 sum fit in i32.
  bool isNarrow;
  bool targetHasAmx, shiftsLhs, isSwapped;
  /// The LLVM intrinsic for a step on packed i32, if the target has one.
  std::string intrinsic;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_DOTINSTRUCTION_H
