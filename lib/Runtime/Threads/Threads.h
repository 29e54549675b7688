// How many threads a call has.

#ifndef MP_LIB_RUNTIME_THREADS_THREADS_H
#define MP_LIB_RUNTIME_THREADS_THREADS_H

#include <cstdint>

#pragma GCC visibility push(hidden)
namespace mp::runtime {

/// The thread count of a call whose context asks for `requested`, or for 0.
int64_t resolveNumThreads(int64_t requested);

} // namespace mp::runtime
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_THREADS_THREADS_H
