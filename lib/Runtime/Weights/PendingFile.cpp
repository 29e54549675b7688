#include "mp/Runtime/Weights/PendingFile.h"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>
#include <utility>

using mp::runtime::PendingFile;

/// Only through this folder can any user give a name to an open file.
constexpr char kOpenFiles[] = "/proc/self/fd";

/// Writes the path of `name` in the folder of `destination`.
static bool joinBeside(const char *destination, const char *name, char *path) {
  const char *slash = strrchr(destination, '/');
  int folder = slash ? static_cast<int>(slash + 1 - destination) : 0;
  if (snprintf(path, PATH_MAX, "%.*s%s", folder, destination, name) < PATH_MAX)
    return true;
  errno = ENAMETOOLONG;
  return false;
}

/// Calls `make` with new names until one is free.
template <typename Make>
bool PendingFile::takeName(Make make) {
  static std::atomic<unsigned> counter;
  do {
    char last[64];
    snprintf(last, sizeof(last), "%s%d-%u", kPrefix, getpid(), counter++);
    if (joinBeside(destination, last, name) && make())
      return true;
  } while (errno == EEXIST);
  name[0] = '\0';
  return false;
}

bool PendingFile::linkTo(const char *path) const {
  char source[64];
  snprintf(source, sizeof(source), "%s/%d", kOpenFiles, descriptor);
  return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

bool PendingFile::create(const char *path, unsigned mode) {
  destination = path;
  char folder[PATH_MAX];
  if (access(kOpenFiles, X_OK) == 0 && joinBeside(path, ".", folder))
    descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  return descriptor >= 0 || takeName([&] {
           descriptor =
               open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
           return descriptor >= 0;
         });
}

bool PendingFile::close() {
  if (!name[0] && !takeName([&] { return linkTo(name); }))
    return false;
  return descriptor < 0 || ::close(std::exchange(descriptor, -1)) == 0;
}

bool PendingFile::commit() {
  // A link cannot replace a file, so that takes a name for a moment.
  if (!name[0] && linkTo(destination))
    return true;
  if (!close() || rename(name, destination) != 0)
    return false;
  name[0] = '\0';
  return true;
}

PendingFile::~PendingFile() {
  int cause = errno;
  if (descriptor >= 0)
    ::close(descriptor);
  if (name[0])
    unlink(name);
  errno = cause;
}
