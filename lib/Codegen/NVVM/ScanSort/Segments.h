// Cuts a range into segments, each of which one warp walks in order.

#ifndef MP_LIB_CODEGEN_NVVM_SCANSORT_SEGMENTS_H
#define MP_LIB_CODEGEN_NVVM_SCANSORT_SEGMENTS_H

#include "../Utils/Launch.h"

namespace mlir::mp::nvvm {

/// Even an empty range has one segment.
class Segments {
public:
  static constexpr int64_t kMaxCount = 2048;

  explicit Segments(Index size) : size(size), length(size), count(size) {
    length = max(roundUp(ceilDiv(size, kMaxCount), kWarpSize), kMinLength);
    count = max(ceilDiv(size, length), 1);
  }

  Index getCount() const { return count; }

  /// Runs `body(i, isInside, carried)` in every lane, 32 places at a time.
  SmallVector<Value>
  walk(const Thread &thread, ValueRange carried,
       function_ref<SmallVector<Value>(Index, Value, ValueRange)> body) const {
    Index begin = thread.block * length, end = min(begin + length, size);
    return size.getEmitter().loop(begin, end, kWarpSize, carried,
                                  [&](Index first, ValueRange before) {
                                    Index i = first + thread.id;
                                    return body(i, i < end, before);
                                  });
  }

private:
  static constexpr int64_t kMinLength = 256;
  Index size, length, count;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_SCANSORT_SEGMENTS_H
