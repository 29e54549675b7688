// /proc/self/cgroup names the process's cgroup in each hierarchy:
//
//   0::/pod/app                  version 2
//   4:cpu,cpuacct:/pod/app       version 1
//
// /proc/self/mountinfo says which cgroup is mounted where:
//
//   42 35 0:30 /pod /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw
//
// The quota is then the least in /sys/fs/cgroup/app and /sys/fs/cgroup.

#include "CpuQuota.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

/// `visit` may edit the line, which has no newline.
template <typename Visit>
static void forEachLine(const char *path, Visit visit) {
  FILE *file = fopen(path, "re");
  if (!file)
    return;
  char *line = nullptr;
  size_t capacity = 0;
  while (getline(&line, &capacity, file) > 0) {
    line[strcspn(line, "\n")] = '\0';
    visit(line);
  }
  free(line);
  fclose(file);
}

/// Cuts `count` fields off `text`, and returns the last. Null if there are
/// fewer.
static char *takeField(char *&text, const char *separator, int count = 1) {
  char *field = nullptr;
  for (int i = 0; i < count; ++i)
    field = strsep(&text, separator);
  return field;
}

static bool listsCpu(char *controllers) {
  while (const char *controller = takeField(controllers, ","))
    if (strcmp(controller, "cpu") == 0)
      return true;
  return false;
}

/// Version 2 writes "150000 100000" or "max 100000". Version 1 has a file for
/// each number, and -1 for no quota.
static int readOwnQuota(const char *folder) {
  long long numbers[2] = {};
  int count = 0;
  for (const char *name :
       {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    forEachLine(path, [&](char *line) {
      while (line && count < 2)
        numbers[count++] = strtoll(takeField(line, " "), nullptr, 10);
    });
  }
  auto [quota, period] = numbers;
  if (quota <= 0 || period <= 0)
    return INT_MAX;
  return std::min<long long>((quota - 1) / period + 1, INT_MAX);
}

/// `root` is the cgroup that is mounted at `mountPoint`.
static int readQuotaBelow(const char *mountPoint, const char *root,
                          const char *cgroup) {
  size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
  bool isBelow = strncmp(cgroup, root, shared) == 0 && cgroup[shared] == '/';
  char folder[PATH_MAX];
  if (snprintf(folder, sizeof(folder), "%s%s", mountPoint,
               isBelow ? cgroup + shared : "") >= PATH_MAX)
    return INT_MAX;
  int least = readOwnQuota(folder);
  while (char *slash = strrchr(folder + strlen(mountPoint), '/')) {
    *slash = '\0';
    least = std::min(least, readOwnQuota(folder));
  }
  return least;
}

static int readQuotaOf(const char *cgroup, bool isVersion2) {
  int least = INT_MAX;
  forEachLine("/proc/self/mountinfo", [&](char *line) {
    const char *root = takeField(line, " ", 4);
    const char *mountPoint = takeField(line, " ");
    line = line ? strstr(line, " - ") : nullptr;
    const char *type = takeField(line, " ", 3);
    char *options = takeField(line, " ", 2);
    if (type && strcmp(type, isVersion2 ? "cgroup2" : "cgroup") == 0 &&
        (isVersion2 || listsCpu(options)))
      least = std::min(least, readQuotaBelow(mountPoint, root, cgroup));
  });
  return least;
}

int mp::runtime::readCpuQuota() {
  int least = INT_MAX;
  forEachLine("/proc/self/cgroup", [&](char *line) {
    char *controllers = takeField(line, ":", 2);
    if (!line)
      return;
    bool isVersion2 = !controllers[0];
    if (isVersion2 || listsCpu(controllers))
      least = std::min(least, readQuotaOf(line, isVersion2));
  });
  return least;
}
