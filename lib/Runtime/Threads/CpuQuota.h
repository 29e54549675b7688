// The share of the machine that a container may use.

#ifndef MP_LIB_RUNTIME_THREADS_CPUQUOTA_H
#define MP_LIB_RUNTIME_THREADS_CPUQUOTA_H

#pragma GCC visibility push(hidden)
namespace mp::runtime {

/// The least CPU quota of this process's cgroup and its ancestors, in
/// processors and rounded up. INT_MAX if there is none.
int readCpuQuota();

} // namespace mp::runtime
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_THREADS_CPUQUOTA_H
