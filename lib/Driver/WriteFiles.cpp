// Writes all output files or none: each goes to a pending file beside its
// destination, and only when all are complete do they get their names.

#include "mp/Driver/Files.h"

#include "mp/Runtime/Weights/PendingFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <deque>

using namespace llvm;
using mlir::mp::FileToWrite;
using mp::runtime::PendingFile;
namespace fs = llvm::sys::fs;

/// Pending files beyond these take a name, so as not to run out of descriptors.
constexpr size_t kMaxOpenFiles = 128;

namespace {
class OutputFile {
public:
  explicit OutputFile(const FileToWrite &file)
      : path(file.path), write(file.write) {}
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// Does all that can be done without changing the destination.
  Error prepare(bool mayStayOpen);
  /// Writes a device or a pipe, which cannot be undone.
  Error stream() const;
  Error commit(bool mayRollBack);
  /// Undoes `commit`.
  void rollBack();

  bool isSameFileAs(const OutputFile &other) const {
    return !isStream && destination == other.destination;
  }

private:
  Error resolveDestination();
  Error writeTo(raw_fd_ostream &os) const;
  Error keepOldFile();

  StringRef path;
  function_ref<void(raw_ostream &)> write;
  /// A device or a pipe, which a rename would replace instead of writing to.
  bool isStream = false;
  /// `path` without symbolic links.
  SmallString<128> destination;
  /// Holds the data between `prepare` and `commit`.
  PendingFile pending;
  /// Another name for the file that was at the destination, if any.
  std::string backup;
};
} // namespace

static Error checkErrno(bool hasSucceeded) {
  return hasSucceeded ? Error::success() : errorCodeToError(errnoAsErrorCode());
}

OutputFile::~OutputFile() {
  if (!backup.empty())
    std::ignore = fs::remove(backup);
}

Error OutputFile::writeTo(raw_fd_ostream &os) const {
  write(os);
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return errorCodeToError(error);
}

Error OutputFile::resolveDestination() {
  if (fs::is_directory(path))
    return errorCodeToError(std::make_error_code(std::errc::is_a_directory));
  if (fs::exists(path)) {
    if (std::error_code error = fs::access(path, fs::AccessMode::Write))
      return errorCodeToError(error);
    isStream = !fs::is_regular_file(path);
    return isStream ? Error::success()
                    : errorCodeToError(fs::real_path(path, destination));
  }
  StringRef parent = sys::path::parent_path(path);
  std::error_code error =
      fs::real_path(parent.empty() ? "." : parent, destination);
  sys::path::append(destination, sys::path::filename(path));
  return errorCodeToError(error);
}

Error OutputFile::prepare(bool mayStayOpen) {
  if (Error error = resolveDestination())
    return error;
  if (isStream)
    return Error::success();
  if (Error error = checkErrno(pending.create(destination.c_str())))
    return error;
  auto guardName = [&] {
    if (*pending.getName())
      sys::RemoveFileOnSignal(pending.getName());
  };
  guardName();
  // A file system without permissions is no reason to fail.
  if (ErrorOr<fs::perms> permissions = fs::getPermissions(destination))
    std::ignore = fs::setPermissions(pending.getDescriptor(), *permissions);
  raw_fd_ostream os(pending.getDescriptor(), /*shouldClose=*/false);
  if (Error error = writeTo(os))
    return error;
  if (Error error = checkErrno(mayStayOpen || pending.close()))
    return error;
  guardName();
  return Error::success();
}

Error OutputFile::stream() const {
  if (!isStream)
    return Error::success();
  std::error_code error;
  raw_fd_ostream os(path, error, fs::CD_OpenExisting);
  return error ? errorCodeToError(error) : writeTo(os);
}

Error OutputFile::keepOldFile() {
  // The folder is no part of the model, since it may have a % in its name.
  SmallString<64> name;
  fs::createUniquePath(Twine("/") + PendingFile::kPrefix + "%%%%%%%%%%%%.old",
                       name, /*MakeAbsolute=*/false);
  backup = (sys::path::parent_path(destination) + name).str();
  sys::RemoveFileOnSignal(backup);
  if (!fs::create_hard_link(destination, backup))
    return Error::success();
  return errorCodeToError(fs::copy_file(destination, backup));
}

Error OutputFile::commit(bool mayRollBack) {
  if (isStream)
    return Error::success();
  if (mayRollBack && fs::exists(destination))
    if (Error error = keepOldFile())
      return error;
  return checkErrno(pending.commit());
}

void OutputFile::rollBack() {
  if (isStream)
    return;
  std::ignore = backup.empty() ? fs::remove(destination)
                               : fs::rename(backup, destination);
  // If the rename failed, the backup is the only copy.
  backup.clear();
}

Error mlir::mp::writeFiles(ArrayRef<FileToWrite> wanted) {
  auto explain = [&](size_t i, Error error) {
    return createStringError(
        wanted[i].path + ", for " + wanted[i].label +
        ": cannot write it: " + toString(std::move(error)));
  };

  std::deque<OutputFile> files;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (Error error = files.emplace_back(wanted[i]).prepare(i < kMaxOpenFiles))
      return explain(i, std::move(error));
    for (size_t j = 0; j < i; ++j)
      if (files[i].isSameFileAs(files[j]))
        return explain(
            i, createStringError(Twine(wanted[j].label) + " goes there too"));
  }
  // A pipe may block for any time, so no backup exists yet.
  for (size_t i = 0; i < files.size(); ++i)
    if (Error error = files[i].stream())
      return explain(i, std::move(error));
  for (size_t i = 0; i < files.size(); ++i) {
    if (Error error = files[i].commit(/*mayRollBack=*/i + 1 < files.size())) {
      for (size_t j = 0; j < i; ++j)
        files[j].rollBack();
      return explain(i, std::move(error));
    }
  }
  return Error::success();
}

std::error_code mlir::mp::replaceFile(const std::string &path,
                                      StringRef contents, unsigned mode) {
  PendingFile file;
  if (!file.create(path.c_str(), mode))
    return errnoAsErrorCode();
  raw_fd_ostream os(file.getDescriptor(), /*shouldClose=*/false,
                    /*unbuffered=*/true);
  os << contents;
  std::error_code error = os.error();
  os.clear_error();
  return error || file.commit() ? error : errnoAsErrorCode();
}
