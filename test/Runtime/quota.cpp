// The default thread count on 37 processors, under cgroups that the test makes.

// RUN: rm -rf %t && mkdir -p %t/self %t/v2/pod/app %t/v1/app %t/acct && cd %t
// DEFINE: %{threads} = env -u OMP_NUM_THREADS mp-test-quota | grep -x
// RUN: %{threads} 37

// Version 2: the least quota on the way to the root, rounded up.
// RUN: echo "0::/pod/app" > self/cgroup
// RUN: echo "21 1 8:1 / / rw - ext4 /dev/sda rw" > self/mountinfo
// RUN: echo "42 21 0:30 / v2 rw shared:9 - cgroup2 none rw" >> self/mountinfo
// RUN: echo "max 100000" > v2/pod/app/cpu.max && %{threads} 37
// RUN: echo "6400000 100000" > v2/pod/app/cpu.max && %{threads} 37
// RUN: echo "400000 100000" > v2/pod/app/cpu.max && %{threads} 4
// RUN: echo "125000 50000" > v2/pod/cpu.max && %{threads} 3
// RUN: echo "1000 100000" > v2/cpu.max && %{threads} 1

// The user's own choices win.
// RUN: env OMP_NUM_THREADS=37 mp-test-quota | grep -x 37
// RUN: mp-test-quota 8 | grep -x 8

// In a cgroup namespace, and where only a subtree is mounted.
// RUN: echo "0::/" > self/cgroup
// RUN: echo "42 21 0:30 / v2/pod/app rw - cgroup2 none rw" > self/mountinfo
// RUN: %{threads} 4
// RUN: echo "0::/node/pod/app" > self/cgroup
// RUN: echo "max 100000" > v2/pod/cpu.max
// RUN: echo "42 21 0:30 /node/pod v2/pod rw - cgroup2 none rw" > self/mountinfo
// RUN: %{threads} 4

// Version 1, where only the hierarchy with the controller "cpu" counts.
// RUN: printf "5:cpuset:/\n4:cpuacct,cpu:/app\n0::/\n" > self/cgroup
// RUN: echo "7 1 0:8 / acct rw - cgroup cgroup rw,cpuset" > self/mountinfo
// RUN: echo "8 1 0:9 / v1 rw - cgroup cgroup rw,cpuacct,cpu" >> self/mountinfo
// RUN: echo 100000 | tee acct/cpu.cfs_quota_us acct/cpu.cfs_period_us \
// RUN:   v1/app/cpu.cfs_period_us
// RUN: echo -1 > v1/app/cpu.cfs_quota_us && %{threads} 37
// RUN: echo 550000 > v1/app/cpu.cfs_quota_us && %{threads} 6

// What cannot be read is no quota.
// RUN: echo 0 > v1/app/cpu.cfs_period_us && %{threads} 37
// RUN: printf "\n1\n1 2 3 4 5\n1 2 3 4 5 6 - cgroup\n" > self/mountinfo
// RUN: printf "\n:\n" >> self/cgroup && %{threads} 37

#include "Check.h"
#include "mp-c/Kernel.h"

#include <cstring>
#include <dlfcn.h>

extern "C" FILE *__real_fopen(const char *path, const char *mode);

/// The working directory stands for /proc.
extern "C" FILE *__wrap_fopen(const char *path, const char *mode) {
  return __real_fopen(strncmp(path, "/proc/", 6) == 0 ? path + 6 : path, mode);
}

int main(int argc, char **argv) {
  REQUIRE(dlopen(MOCK_OPENMP, RTLD_NOW));
  mpSetNumThreads(argc > 1 ? strtol(argv[1], nullptr, 10) : 0);
  printf("%d\n", static_cast<int>(mpGetNumThreads()));
}
