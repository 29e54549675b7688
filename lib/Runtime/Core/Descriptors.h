// Checks the caller's descriptors and reduces them to views.

#ifndef MP_LIB_RUNTIME_CORE_DESCRIPTORS_H
#define MP_LIB_RUNTIME_CORE_DESCRIPTORS_H

#include "Call.h"

#pragma GCC visibility push(hidden)
namespace mp::runtime {

/// The addresses from a tensor's first element to past its last.
struct Extent {
  uintptr_t begin, end;

  bool overlaps(Extent other) const {
    return begin < other.end && other.begin < end && begin != end &&
           other.begin != other.end;
  }
};

/// Checks that sizes are not negative and that a dense tensor of them could be
/// addressed.
MpStatus checkSizes(MpCall &call, int64_t position, const int64_t *sizes);

/// Checks a descriptor, and fills in its view and its extent. `strides` becomes
/// the storage of the view's strides. In `expected`, MP_DYNAMIC matches any
/// size. Unless `needsData`, the data pointer may be anything.
MpStatus makeView(MpCall &call, int64_t position, const MpTensor &tensor,
                  const int64_t *expected, bool needsData, int64_t *strides,
                  Extent &extent);

/// Checks that a result shares no memory with a descriptor before it, or state
/// with any other argument.
MpStatus checkDisjoint(MpCall &call, int64_t position, const Extent *extents);

} // namespace mp::runtime
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_CORE_DESCRIPTORS_H
