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
  std::error_code prepare(bool mayStayOpen);
  /// Writes a device or a pipe, which cannot be undone.
  std::error_code stream() const;
  std::error_code commit(bool mayRollBack);
  /// Undoes `commit`.
  void rollBack();

  bool isSameFileAs(const OutputFile &other) const {
    return !isStream && destination == other.destination;
  }

private:
  std::error_code resolveDestination();
  std::error_code keepOldFile();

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

/// Takes the stream's error, on which its destructor would end the process.
static std::error_code writeTo(raw_fd_ostream &os,
                               function_ref<void(raw_ostream &)> write) {
  write(os);
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

OutputFile::~OutputFile() {
  if (!backup.empty())
    std::ignore = fs::remove(backup);
}

std::error_code OutputFile::resolveDestination() {
  if (fs::is_directory(path))
    return std::make_error_code(std::errc::is_a_directory);
  if (fs::exists(path)) {
    isStream = !fs::is_regular_file(path);
    std::error_code error = fs::access(path, fs::AccessMode::Write);
    return error || isStream ? error : fs::real_path(path, destination);
  }
  StringRef parent = sys::path::parent_path(path);
  std::error_code error =
      fs::real_path(parent.empty() ? "." : parent, destination);
  sys::path::append(destination, sys::path::filename(path));
  return error;
}

std::error_code OutputFile::prepare(bool mayStayOpen) {
  if (std::error_code error = resolveDestination(); error || isStream)
    return error;
  if (!pending.create(destination.c_str()))
    return errnoAsErrorCode();
  auto guardName = [&] {
    if (*pending.getName())
      sys::RemoveFileOnSignal(pending.getName());
  };
  guardName();
  // A file system without permissions is no reason to fail.
  if (ErrorOr<fs::perms> permissions = fs::getPermissions(destination))
    std::ignore = fs::setPermissions(pending.getDescriptor(), *permissions);
  raw_fd_ostream os(pending.getDescriptor(), /*shouldClose=*/false);
  if (std::error_code error = writeTo(os, write))
    return error;
  if (!mayStayOpen && !pending.close())
    return errnoAsErrorCode();
  guardName();
  return {};
}

std::error_code OutputFile::stream() const {
  if (!isStream)
    return {};
  std::error_code error;
  raw_fd_ostream os(path, error, fs::CD_OpenExisting);
  return error ? error : writeTo(os, write);
}

std::error_code OutputFile::keepOldFile() {
  // The folder is no part of the model, since it may have a % in its name.
  SmallString<64> name;
  fs::createUniquePath(Twine("/") + PendingFile::kPrefix + "%%%%%%%%%%%%.old",
                       name, /*MakeAbsolute=*/false);
  backup = (sys::path::parent_path(destination) + name).str();
  sys::RemoveFileOnSignal(backup);
  if (!fs::create_hard_link(destination, backup))
    return {};
  return fs::copy_file(destination, backup);
}

std::error_code OutputFile::commit(bool mayRollBack) {
  if (isStream)
    return {};
  if (mayRollBack && fs::exists(destination))
    if (std::error_code error = keepOldFile())
      return error;
  return pending.commit() ? std::error_code() : errnoAsErrorCode();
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
  auto explain = [&](size_t i, const std::string &cause) {
    return createStringError(wanted[i].path + ", for " + wanted[i].label +
                             ": cannot write it: " + cause);
  };

  std::deque<OutputFile> files;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::error_code error =
            files.emplace_back(wanted[i]).prepare(i < kMaxOpenFiles))
      return explain(i, error.message());
    for (size_t j = 0; j < i; ++j)
      if (files[i].isSameFileAs(files[j]))
        return explain(i, wanted[j].label + " goes there too");
  }
  // A pipe may block for any time, so no backup exists yet.
  for (size_t i = 0; i < files.size(); ++i)
    if (std::error_code error = files[i].stream())
      return explain(i, error.message());
  for (size_t i = 0; i < files.size(); ++i) {
    if (std::error_code error =
            files[i].commit(/*mayRollBack=*/i + 1 < files.size())) {
      for (size_t j = 0; j < i; ++j)
        files[j].rollBack();
      return explain(i, error.message());
    }
  }
  return Error::success();
}

std::error_code mlir::mp::replaceFile(const std::string &path,
                                      StringRef contents, unsigned mode) {
  PendingFile file;
  if (!file.create(path.c_str(), mode))
    return errnoAsErrorCode();
  raw_fd_ostream os(file.getDescriptor(), /*shouldClose=*/false);
  std::error_code error =
      writeTo(os, [&](raw_ostream &out) { out << contents; });
  return error || file.commit() ? error : errnoAsErrorCode();
}
