// Integer weights whose words hold more than one step of the multiplier.

#ifndef MP_LIB_CODEGEN_X86_GEMM_PACKING_UNPACKING_H
#define MP_LIB_CODEGEN_X86_GEMM_PACKING_UNPACKING_H

#include "../Microkernel/DotInstruction.h"

namespace mlir::mp {

/// Turns the words of panels into operands. Any scales are left to the tile.
class Unpacker {
public:
  Unpacker(ContractOp op, const DotInstruction &dot);

  int64_t getStepsPerI32() const { return 32 / bits / dot.getDotK(); }
  std::string getName() const { return "i" + std::to_string(bits); }

  /// Loads a vector of words.
  Value load(Emitter &e, Value panels, Index panel, Index row,
             Index lane) const;

  /// A vector of words, and what their steps share.
  struct Packed {
    Value i32s;
    std::array<Value, 2> halves = {};
  };
  using Step = std::function<Value(Packed &)>;
  /// Returns what gives the operand of the step at `place` within words.
  Step prepareStep(Emitter &e, Index place) const;

  /// A tile's main loop has a faster form, whose operands are too large by 2 to
  /// the power `getExcess()`.
  Step prepareRaisedStep(Emitter &e, int64_t place) const;
  int64_t getExcess() const { return !isInteger && bits == 8 ? 24 : 0; }
  /// The rows of words in one iteration of that loop. More would be no faster,
  /// and slower to compile.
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
