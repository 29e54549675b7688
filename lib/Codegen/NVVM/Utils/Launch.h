// Emits launches, and what their threads do together.

#ifndef MP_LIB_CODEGEN_NVVM_UTILS_LAUNCH_H
#define MP_LIB_CODEGEN_NVVM_UTILS_LAUNCH_H

#include "../PTX/Instructions.h"
#include "mp/Codegen/Utils/Storage.h"

namespace mlir::mp::nvvm {

/// A block of this many threads fits whatever registers ptxas gives each.
inline constexpr int64_t kMaxThreads = 256;
inline constexpr int64_t kMaxBlocks = INT32_MAX;

/// Where a thread stands. Grids and blocks have one dimension.
struct Thread {
  Index block, numBlocks, id, numThreads;

  Index getLane() const { return id % kWarpSize; }
  Index getWarp() const { return id / kWarpSize; }
};

struct Grid {
  /// The kernel's name in profiles, after that of its function.
  StringRef name;
  IndexLike blocks, threads;
  int64_t sharedBytes = 0;
};

/// Emits a `gpu.launch` of `body`. A grid without blocks does nothing.
void launch(Emitter &e, const Grid &grid,
            function_ref<void(const Thread &)> body);

/// Launches `body(i)` for each `i < count`, with neighbours in one warp.
void launchEach(Emitter &e, StringRef name, Index count,
                function_ref<void(Index)> body);

/// The scalar that `lane` has. All lanes must come here.
Value getFromLane(Value value, Index lane);

/// Combines a scalar over the lanes that differ by `first`, twice that, and so
/// on. All lanes must come here, and each gets the result for its group.
Value reduceOverLanes(Emitter &e, Value value,
                      function_ref<Value(Value, Value)> combine,
                      int64_t first = 1);

/// The bits of `reduceOverLanes(reduceVector(...))`, for a warp whose elements
/// are dealt out to its lanes in turn, and not a vector to each.
Value reduceStripes(Index lane, Value vector,
                    function_ref<Value(Value, Value)> combine);

/// Gives each lane the combination of the lanes before it, and that of all.
std::pair<Value, Value>
scanOverLanes(Index lane, Value value, Value identity,
              function_ref<Value(Value, Value)> combine);

/// A scalar or a vector as integers of the same width, and back.
Value toBits(Emitter &e, Value value);
Value fromBits(Emitter &e, Value bits, Type type);

/// A block's shared memory, addressed in bytes. An access must be aligned to
/// its size, or to `kVectorBytes`.
class Shared {
public:
  explicit Shared(Emitter &e);

  Value getPointer(Index offset) const;
  Value load(Type type, Index offset) const;
  void store(Value value, Index offset) const;

private:
  Emitter &e;
  Value base;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_UTILS_LAUNCH_H
