// Probes: small kernels by which a path that has never run natively proves
// itself, in the JIT and in a library.
//
// A probe's arguments are tensors of static shapes. Integers get random bits.
// Floats must be bf16. They get whole numbers from -7 to 7, so that their
// sums are exact in any order.

#ifndef MP_RUNTIME_CORE_PROBE_H
#define MP_RUNTIME_CORE_PROBE_H

#include "mp-c/Kernel.h"

#include <atomic>

extern "C" {

/// The probe of one path, compiled for a variant of a library.
struct MpProbe {
  const MpKernelTable *kernels;
  /// What portable code gives.
  uint64_t digest;
  /// What to say if this code does not, as a reason and as a line for stderr.
  const char *objection, *warning;
};

/// What a variant must pass before it is chosen.
struct MpSelfCheck {
  /// `mp_rt_self_check`, which a library without probes thus does not link.
  MpStatus (*run)(MpSelfCheck *check, const char **reason);
  const MpProbe *probes;
  int64_t numProbes;
  /// Null at first. Then the first probe that failed, or the end of `probes`.
  std::atomic<const MpProbe *> verdict;
};

/// Runs the probes unless there is a verdict. Fails with MP_ERROR_UNSUPPORTED
/// if one differs, and with MP_ERROR_MEMORY, which is no verdict.
MpStatus mp_rt_self_check(MpSelfCheck *check, const char **reason);

} // extern "C"

namespace mp::runtime {

/// Runs each of `kernels` on this thread, and digests their results and state.
/// Of the failures, only MP_ERROR_MEMORY may pass. `report` may be null.
MpStatus runProbe(const MpKernelTable &kernels, uint64_t &digest,
                  MpReport *report);

} // namespace mp::runtime

#endif // MP_RUNTIME_CORE_PROBE_H
