// The tile registers of AMX, and their instructions.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMX_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMX_H

#include "DotInstruction.h"

namespace mlir::mp {

/// A square of 32-bit elements, in the last two dimensions of a memref.
struct AmxTile {
  Value memref;
  SmallVector<Index, 3> corner;

  /// The indices of the first element of a row.
  SmallVector<Value> getRow(IndexLike row) const;
};

/// Eight registers, each a `AmxTile`. On a target without the instructions they
/// lie in scratch memory, and portable ops do the same sums in the same order.
///
/// The registers are numbered here, and not by LLVM behind the `amx` dialect.
/// That would configure and release them in each function that has a tile, and
/// has no load that spares L1.
class AmxUnit {
public:
  /// `scratch` is `[kScratchRows, kMatrixSide]` of the multiplier's operands.
  AmxUnit(Emitter &e, const DotInstruction &dot, Value scratch)
      : e(e), dot(dot), scratch(scratch) {}
  static constexpr int64_t kRegisters = 8;
  static constexpr int64_t kScratchRows = kRegisters * kMatrixSide;

  /// These enclose all other instructions of a thread. Unreleased registers
  /// would make each of its context switches save 8 KB.
  void configure();
  void release();

  void zero(int64_t tmm);
  /// What `passesThrough` is the first to leave L1 again.
  void load(int64_t tmm, const AmxTile &from, bool passesThrough = false);
  void store(int64_t tmm, const AmxTile &to);
  /// `accs[m, n] += sum_k lhs[m, k] * rhs[k, n]`, where k counts steps. Each
  /// field of the steps has a chain of its own. These are added to each other,
  /// and then to the sum.
  void multiply(int64_t accs, int64_t lhs, int64_t rhs);

private:
  /// The operands of an intrinsic are `tiles`, and then `others`.
  void call(const Twine &name, ArrayRef<int64_t> registers,
            ValueRange others = {});
  /// Where `tile` starts, and the bytes from row to row.
  SmallVector<Value> getAddress(const AmxTile &tile);
  AmxTile getStandIn(int64_t tmm);
  void copy(const AmxTile &from, const AmxTile &to);

  Emitter &e;
  const DotInstruction &dot;
  Value scratch;
  bool isNative = dot.hasAmx();
};

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMX_H
