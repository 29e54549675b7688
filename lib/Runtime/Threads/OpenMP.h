// Finds an OpenMP library at run time. Two pools in one process spin against
// each other, so one that the process already has is preferred.

#ifndef MP_LIB_RUNTIME_THREADS_OPENMP_H
#define MP_LIB_RUNTIME_THREADS_OPENMP_H

#pragma GCC visibility push(hidden)
namespace mp::runtime {

/// Entry points that GCC's, LLVM's and Intel's libraries all have.
struct OpenMP {
  void (*parallel)(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags);
  int (*getMaxThreads)();
  int (*getNumThreads)();
  int (*getThreadNum)();
  int (*inParallel)();
  int numProcessors;
  /// The most threads that a call has by default.
  int defaultLimit;
};

/// Returns the library in use, or null if there is none.
const OpenMP *getOpenMP();

/// Returns the library to start a team with, or null if tasks must run
/// serially. Unlike `getOpenMP`, it notices one that was loaded since.
const OpenMP *getOpenMPForTeam();

} // namespace mp::runtime
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_THREADS_OPENMP_H
