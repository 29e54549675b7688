// The tile registers of AMX, and their instructions.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMX_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_AMX_H

#include "DotInstruction.h"

#include "mp/Codegen/Utils/Access.h"

namespace mlir::mp {

/// 16 x 16 elements of 32 bits, in the last two dimensions of a memref.
struct AmxTile {
  Value memref;
  Point corner;

  /// The indices of the first element of a row.
  Point getRow(IndexLike row) const {
    return advance(corner, corner.size() - 2, row);
  }
  Value loadRow(Index row) const;
  void storeRow(Value vector, Index row) const;
};

/// The eight `tmm` registers. On a target without AMX they lie in scratch
/// memory, and portable ops do the same sums in the same order.
///
/// We number the registers ourselves. Behind the `amx` dialect, LLVM would
/// configure and release them in each function that uses one, and would offer
/// no load that spares L1.
class AmxUnit {
public:
  /// `scratch` is `[kScratchRows, kAmxSide]` of packed i32.
  AmxUnit(Emitter &e, const DotInstruction &dot, Value scratch)
      : e(e), dot(dot), scratch(scratch) {}
  static constexpr int64_t kRegisters = 8;
  static constexpr int64_t kScratchRows = kRegisters * kAmxSide;

  /// These enclose all other instructions of a thread. Unreleased registers
  /// would make each of its context switches save 8 KB.
  void configure();
  void release();

  void zero(int64_t tmm);
  /// What `passesThrough` is the first to leave L1 again.
  void load(int64_t tmm, const AmxTile &from, bool passesThrough = false);
  void store(int64_t tmm, const AmxTile &to);
  /// `accs[m, n] += sum_k lhs[m, k] * rhs[k, n]`, where k counts steps. Each
  /// position in the packed i32 is summed in a chain of its own. The chains are
  /// added to each other, and then to the accumulator.
  void multiply(int64_t accs, int64_t lhs, int64_t rhs);

private:
  /// The operands of an intrinsic are `registers`, and then `others`.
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
