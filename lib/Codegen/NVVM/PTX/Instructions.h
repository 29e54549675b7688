// The instructions of PTX that no other dialect has. The NVVM dialect's header
// takes some 20 s to parse, so only Instructions.cpp includes it.

#ifndef MP_LIB_CODEGEN_NVVM_PTX_INSTRUCTIONS_H
#define MP_LIB_CODEGEN_NVVM_PTX_INSTRUCTIONS_H

#include "mp/Support/Emitter.h"

namespace mlir::mp::nvvm {

inline constexpr int64_t kWarpSize = 32;
/// The widest access of a thread.
inline constexpr int64_t kVectorBytes = 16;
inline constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

void addNVVMDialect(DialectRegistry &registry);
void markKernel(Operation *function);
Attribute getTargetAttr(MLIRContext *context, StringRef chip,
                        StringRef features);

/// `%ctaid.x`, `%nctaid.x`, `%tid.x` and `%ntid.x`.
std::array<Value, 4> readPosition(Emitter &e);

/// Each also orders the memory accesses of the threads that it joins.
void syncBlock(Emitter &e);
void syncWarp(Emitter &e);

/// Ends the thread.
void exitThread(Emitter &e);

/// The i32 `word` of lane `operand`, or of the lane that differs by that mask.
/// All lanes must come here.
enum class Shuffle : uint8_t { Index, Butterfly };
Value shuffleWord(Emitter &e, Value word, Shuffle kind, IndexLike operand);

/// The mask of the lanes in which `condition` holds. All lanes must come here.
Value voteLanes(Emitter &e, Value condition);

/// The mask of the lanes that have the same `word`. All lanes must come here.
Value matchLanes(Emitter &e, Value word);

/// A pointer to global memory.
Value toPointer(Index address);

/// `cp.async` of `kVectorBytes`. If there are `bytes`, an i32, only so many are
/// read, and the others become zero.
void startCopy(Emitter &e, Value sharedPointer, Index address, Value bytes);
/// Makes a group of the thread's copies since the last one.
void commitCopies(Emitter &e);
/// Waits for all of the thread's groups but the last `pending`.
void waitForCopies(Emitter &e, int64_t pending);

/// `ldmatrix` of four 8 x 8 matrices of 16 bits.
std::array<Value, 4> loadMatrices(Emitter &e, Value sharedPointer,
                                  bool transposes);

/// An operand of `mma.sync`: words of f16, bf16 or i8.
struct Fragment {
  ArrayRef<Value> words;
  Type type;
  bool isUnsigned;
};
/// Adds the product of 16 x 32 and 32 x 8 bytes to `sums`.
void multiplyFragments(Emitter &e, const Fragment &a, const Fragment &b,
                       MutableArrayRef<Value> sums);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_PTX_INSTRUCTIONS_H
