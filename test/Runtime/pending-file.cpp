// A pending file, with and without O_TMPFILE.

// RUN: rm -rf %t && mkdir -p %t/local %t/nfs
// RUN: cd %t/local && mp-test-pending-file
// RUN: cd %t/nfs && mp-test-pending-file without

#include "Check.h"
#include "mp/Runtime/Weights/PendingFile.h"

#include <cerrno>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

using mp::runtime::PendingFile;

static bool lacksTmpfile;

extern "C" int __wrap_open(const char *path, int flags, unsigned mode) {
  if (!lacksTmpfile || (flags & O_TMPFILE) != O_TMPFILE)
    return openat(AT_FDCWD, path, flags, mode);
  errno = EOPNOTSUPP;
  return -1;
}

static int countFiles() {
  glob_t found = {};
  glob("*", GLOB_PERIOD, nullptr, &found);
  int count = static_cast<int>(found.gl_pathc);
  globfree(&found);
  return count - 2;
}

static off_t getSize(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 ? status.st_size : -1;
}

static void start(PendingFile &file, const char *path, off_t size) {
  REQUIRE(file.create(path) && ftruncate(file.getDescriptor(), size) == 0);
}

int main(int argc, char **) {
  lacksTmpfile = argc > 1;
  for (off_t size = 1; size <= 2; ++size) {
    PendingFile file, discarded;
    start(file, "a", size);
    start(discarded, "a", 9);
    REQUIRE(countFiles() == (size - 1) + (lacksTmpfile ? 2 : 0));
    REQUIRE(getSize("a") == (size == 1 ? -1 : 1));
    REQUIRE(file.commit() && getSize("a") == size);
  }
  {
    PendingFile closed, blocked, lost;
    start(closed, "a", 3);
    REQUIRE(closed.close() && getSize(closed.getName()) == 3);
    REQUIRE(closed.commit() && getSize("a") == 3);
    start(blocked, "b", 4);
    REQUIRE(mkdir("b", 0700) == 0 && !blocked.commit() && errno == EISDIR);
    REQUIRE(!lost.create("c/d") && errno == ENOENT);
  }
  REQUIRE(countFiles() == 2);
}
