// AMX for a CPU without it. Preloaded into a process, this library reports the
// features to LLVM, answers the request for permission, and executes each
// instruction that the CPU rejects, as Intel's manual defines it.
//
// AMXSIM_REFUSE=1 refuses permission. AMXSIM_FAULT=bf16 or int8 makes one lane
// of those products wrong.

#ifndef MP_TEST_SIMULATORS_AMX_AMXSIM_H
#define MP_TEST_SIMULATORS_AMX_AMXSIM_H

#include <atomic>
#include <cstdint>
#include <ucontext.h>

namespace amxsim {

/// What has happened in all threads. Tests read it as `amxsimCounts`.
struct Counts {
  std::atomic<int64_t> requests, configurations, releases, products;
};
extern "C" Counts amxsimCounts;

/// Executes the instruction at which `registers` stand, and steps past it.
/// Returns false where a CPU with AMX would fault.
bool execute(greg_t *registers, bool isPermitted);

} // namespace amxsim

#endif // MP_TEST_SIMULATORS_AMX_AMXSIM_H
