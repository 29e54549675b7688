// The features of a CPU, read from answers that tests can make up.

#ifndef MP_LIB_RUNTIME_CORE_CPU_H
#define MP_LIB_RUNTIME_CORE_CPU_H

#include "mp/Runtime/Core/Library.h"

#include <array>

namespace mp::runtime {

/// Indexed by `CpuFeature::Register`.
using CpuRegisters = std::array<uint32_t, 4>;

/// `cpuid` gives zeros for a leaf that the CPU lacks, and `state` is XCR0.
uint64_t decodeCpuFeatures(CpuRegisters (*cpuid)(uint32_t leaf,
                                                 uint32_t subleaf),
                           uint32_t state);

/// Whether this CPU has all `features`, and the system grants those on request.
bool mayUse(uint64_t features);

} // namespace mp::runtime

#endif // MP_LIB_RUNTIME_CORE_CPU_H
