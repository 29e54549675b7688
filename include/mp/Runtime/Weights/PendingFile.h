// A file that appears whole or not at all. Needs libc alone.

#ifndef MP_RUNTIME_WEIGHTS_PENDINGFILE_H
#define MP_RUNTIME_WEIGHTS_PENDINGFILE_H

#include <climits>

#pragma GCC visibility push(hidden)
namespace mp::runtime {

/// The file has no name while it is written, so a process that is killed leaves
/// nothing behind. Where the file system lacks O_TMPFILE, as NFS does, it has a
/// name beside its destination that starts with `kPrefix`.
///
/// A function that returns false has set `errno`.
class PendingFile {
public:
  static constexpr char kPrefix[] = "mp-unfinished-";

  PendingFile() = default;
  PendingFile(const PendingFile &) = delete;
  PendingFile &operator=(const PendingFile &) = delete;
  /// Discards the file unless it was committed, and keeps `errno`.
  ~PendingFile();

  /// `path` must outlive this object. `mode` is as for `open`.
  bool create(const char *path, unsigned mode = 0666);
  int getDescriptor() const { return descriptor; }
  /// Empty unless the file has a temporary name.
  const char *getName() const { return name; }

  /// Trades the descriptor for a temporary name.
  bool close();
  /// Puts the file at its destination, in the place of any other.
  bool commit();

private:
  template <typename Make>
  bool takeName(Make make);
  bool linkTo(const char *path) const;

  const char *destination = nullptr;
  int descriptor = -1;
  char name[PATH_MAX] = "";
};

} // namespace mp::runtime
#pragma GCC visibility pop

#endif // MP_RUNTIME_WEIGHTS_PENDINGFILE_H
