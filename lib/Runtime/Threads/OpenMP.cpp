#include "OpenMP.h"

#include "CpuQuota.h"

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <initializer_list>
#include <link.h>
#include <pthread.h>

using namespace mp;
using namespace mp::runtime;

//===----------------------------------------------------------------------===//
// Forks
//===----------------------------------------------------------------------===//

/// A child inherits libgomp's record of its pool but not the threads, and would
/// wait for them forever.
static std::atomic<bool> isForkedChild;

/// Detects a fork that came before this library was loaded.
static bool wasForkedWithoutExec() {
  FILE *file = fopen("/proc/self/stat", "re");
  if (!file)
    return false;
  char line[256];
  const char *field =
      fgets(line, sizeof(line), file) ? strrchr(line, ')') : nullptr;
  fclose(file);
  // The flags are the seventh field after the name.
  for (int i = 0; i < 7 && field; ++i)
    field = strchr(field + 1, ' ');
  constexpr unsigned long kForkNoExec = 0x40; // Linux's PF_FORKNOEXEC.
  return field && (strtoul(field, nullptr, 10) & kForkNoExec);
}

/// Runs at load time, because others may start the pool before our first call.
[[gnu::constructor]] static void watchForks() {
  isForkedChild = wasForkedWithoutExec();
  pthread_atfork(nullptr, nullptr, [] { isForkedChild = true; });
}

//===----------------------------------------------------------------------===//
// The search
//===----------------------------------------------------------------------===//

namespace {
/// Where a library was found, best first.
enum Origin {
  /// In the global scope, which every other library binds to first.
  Global,
  /// Loaded privately by someone else, as Python wheels do.
  Private,
  /// Loaded by us.
  Fallback,
  NumOrigins
};
} // namespace

// Each is set once and never freed. No lock guards the search: it takes the
// loader's, which a caller may hold.
static std::atomic<const OpenMP *> libraries[NumOrigins];
/// How many objects had been loaded when the last search began.
static std::atomic<unsigned long long> loadsAtLastSearch;

static const OpenMP *getBestLibrary() {
  for (const auto &slot : libraries)
    if (const OpenMP *library = slot)
      return library;
  return nullptr;
}

static unsigned long long countLoads() {
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info *info, size_t, void *result) {
        *static_cast<unsigned long long *>(result) = info->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

template <typename Function>
static bool findFunction(void *handle, const char *name, Function *&function) {
  function = reinterpret_cast<Function *>(dlsym(handle, name));
  return function;
}

/// OpenMP counts the processors of the machine, though a container may have the
/// time of only a few. More threads than that are throttled.
static int findDefaultLimit(int numProcessors) {
  const char *chosen = getenv("OMP_NUM_THREADS");
  int quota = chosen && chosen[0] ? INT_MAX : readCpuQuota();
  return quota < numProcessors ? quota : INT_MAX;
}

static bool adopt(void *handle, Origin origin) {
  OpenMP found;
  int (*getNumProcessors)();
  if (!findFunction(handle, "GOMP_parallel", found.parallel) ||
      !findFunction(handle, "omp_get_max_threads", found.getMaxThreads) ||
      !findFunction(handle, "omp_get_num_threads", found.getNumThreads) ||
      !findFunction(handle, "omp_get_thread_num", found.getThreadNum) ||
      !findFunction(handle, "omp_in_parallel", found.inParallel) ||
      !findFunction(handle, "omp_get_num_procs", getNumProcessors))
    return false;
  const OpenMP *fallback = libraries[Fallback];
  if (origin == Private && fallback && fallback->parallel == found.parallel)
    return false;
  found.numProcessors = getNumProcessors();
  found.defaultLimit = findDefaultLimit(found.numProcessors);

  auto *record = static_cast<OpenMP *>(malloc(sizeof(OpenMP)));
  if (!record)
    return false;
  *record = found;
  const OpenMP *none = nullptr;
  if (!libraries[origin].compare_exchange_strong(none, record))
    free(record);
  return true;
}

static bool adoptFile(const char *path, Origin origin) {
  void *handle =
      dlopen(path, RTLD_LAZY | (origin == Fallback ? 0 : RTLD_NOLOAD));
  if (handle && adopt(handle, origin))
    return true;
  if (handle)
    dlclose(handle);
  return false;
}

/// Matches renamed copies too, such as libgomp-a34b3233.so.1.
static bool isOpenMPFile(const char *path) {
  const char *slash = strrchr(path, '/');
  const char *name = slash ? slash + 1 : path;
  for (const char *stem : {"libgomp", "libomp", "libiomp5"}) {
    size_t length = strlen(stem);
    if (strncmp(name, stem, length) == 0 &&
        (name[length] == '.' || name[length] == '-'))
      return true;
  }
  return false;
}

static bool adoptPrivateLibrary() {
  // The path is copied out because dlopen may deadlock inside the iteration.
  struct Query {
    int matchesToSkip;
    char path[PATH_MAX];
  } query;
  auto visit = [](dl_phdr_info *info, size_t, void *data) {
    auto &query = *static_cast<Query *>(data);
    if (!isOpenMPFile(info->dlpi_name) || query.matchesToSkip-- > 0)
      return 0;
    snprintf(query.path, sizeof(query.path), "%s", info->dlpi_name);
    return 1;
  };
  for (int match = 0;; ++match) {
    query.matchesToSkip = match;
    if (!dl_iterate_phdr(visit, &query))
      return false;
    if (adoptFile(query.path, Private))
      return true;
  }
}

static void search() {
  unsigned long long loads = countLoads();
  if (loads == loadsAtLastSearch)
    return;
  bool found = adopt(RTLD_DEFAULT, Global) || libraries[Private] ||
               adoptPrivateLibrary() || libraries[Fallback];
  if (!found && (adoptFile("libgomp.so.1", Fallback) ||
                 adoptFile("libomp.so.5", Fallback)))
    loads = countLoads();
  loadsAtLastSearch = loads;
}

const OpenMP *runtime::getOpenMP() {
  if (const OpenMP *library = getBestLibrary())
    return library;
  if (!loadsAtLastSearch && !isForkedChild)
    search();
  return getBestLibrary();
}

const OpenMP *runtime::getOpenMPForTeam() {
  if (isForkedChild)
    return nullptr;
  if (!libraries[Global])
    search();
  const OpenMP *library = getBestLibrary();
  // Inside a parallel region, the processors are taken already.
  return library && !library->inParallel() ? library : nullptr;
}
