// What the exported functions of an ahead-of-time library and the runtime know
// of each other.

#ifndef MP_RUNTIME_CORE_LIBRARY_H
#define MP_RUNTIME_CORE_LIBRARY_H

#include "mp-c/Kernel.h"

#include <span>

extern "C" {

struct MpSelfCheck;

/// The kernels of a library, compiled for one target.
struct MpVariant {
  const char *target;
  /// Bit i stands for `getCpuFeatures()[i]`.
  uint64_t features;
  const MpKernelTable *table;
  /// Null unless they take a path that has never run natively.
  MpSelfCheck *check;
};

/// At least one variant, the best first. All have the same kernels.
struct MpLibrary {
  const MpVariant *variants;
  int64_t numVariants;
};

/// An entry point of `MpKernel`.
enum class MpEntry : int32_t { Call, ResultShapes, WorkspaceSize };

/// The target of the variant that runs on this CPU, or null.
const char *mp_rt_get_target(const MpLibrary *library);

/// Calls an entry point of kernel `index` in the variant that runs on this CPU.
MpStatus mp_rt_dispatch(const MpLibrary *library, int64_t index, MpEntry entry,
                        const MpContext *context, const MpTensor *args,
                        void *output);

/// The same for the functions of a generated header. `parameters` holds those
/// after the context: each pointer as it is, and the address of each scalar.
MpStatus mp_rt_dispatch_named(const MpLibrary *library, int64_t index,
                              MpEntry entry, const MpContext *context,
                              void *const *parameters);

} // extern "C"

namespace mp::runtime {

/// An extension of x86-64 that LLVM may use for ordinary arithmetic.
struct CpuFeature {
  enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

  /// As LLVM spells it.
  const char *name;
  /// Where CPUID reports it.
  uint32_t leaf, subleaf;
  Register where;
  uint8_t bit;
  /// The bits of XCR0 for the registers that the system must save.
  uint32_t state = 0;
  /// The least version of AVX10.
  uint8_t avx10 = 0;

  /// The state of AMX: its configuration and its registers.
  static constexpr uint32_t kTiles = 3 << 17;
  /// Whether using it takes `requestMatrixUnit`.
  constexpr bool isOnRequest() const { return state == kTiles; }
};

std::span<const CpuFeature> getCpuFeatures();

/// Those that this CPU has and its system allows, as in `MpVariant`.
uint64_t detectCpuFeatures();

/// Asks Linux, once, to let this process use AMX, which else ends it. Linux
/// refuses if a thread's signal stack is too small for the registers.
bool requestMatrixUnit();

} // namespace mp::runtime

#endif // MP_RUNTIME_CORE_LIBRARY_H
