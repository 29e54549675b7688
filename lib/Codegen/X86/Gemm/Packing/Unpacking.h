// Unpacks int4 and int8 weights into microkernel operands.

#ifndef MP_LIB_CODEGEN_X86_GEMM_PACKING_UNPACKING_H
#define MP_LIB_CODEGEN_X86_GEMM_PACKING_UNPACKING_H

#include "../Microkernel/DotInstruction.h"

namespace mlir::mp {

/// For panels whose packed i32 hold several steps. The microkernel applies
/// scales.
class Unpacker {
public:
  Unpacker(ContractOp op, const DotInstruction &dot);

  int64_t getStepsPerI32() const { return 32 / bits / dot.getDotK(); }
  std::string getName() const { return "i" + std::to_string(bits); }

  /// A vector of packed i32, and the intermediate values that its steps share.
  struct Packed {
    Value i32s;
    std::array<Value, 2> halves = {};
  };
  using Step = std::function<Value(Packed &)>;
  /// Returns a function that unpacks step number `place` of each i32.
  Step prepareStep(Emitter &e, Index place) const;

  /// A faster form for the microkernel's main loop, whose operands are too
  /// large by a factor of 2^`getExcess()`.
  Step prepareRaisedStep(Emitter &e, int64_t place) const;
  int64_t getExcess() const { return !isInteger && bits == 8 ? 24 : 0; }
  /// The rows of a panel in one iteration of that loop. More would be no
  /// faster, and slower to compile.
  int64_t getUnroll() const { return getExcess() > 0 ? 2 : 1; }

private:
  Step prepareFloats(Emitter &e, int64_t place) const;
  Value toPairs(Emitter &e, Value packed, int64_t place) const;

  const DotInstruction &dot;
  int64_t bits;
  bool isInteger, isUnsigned;
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_PACKING_UNPACKING_H
