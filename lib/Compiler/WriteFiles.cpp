// Writes all output files or none: each goes to a temporary file beside its
// destination, and only when all are complete are they renamed.

#include "mp/Compiler/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <deque>

using namespace llvm;
using mlir::mp::FileToWrite;
namespace fs = llvm::sys::fs;

namespace {
class OutputFile {
public:
  explicit OutputFile(const FileToWrite &file)
      : path(file.path), write(file.write) {}
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// Does all that can be done without changing the destination.
  Error prepare();
  Error commit();
  /// Undoes `commit`, where a file took the data.
  void rollBack();

  bool isSameFileAs(const OutputFile &other) const {
    return !isStream && destination == other.destination;
  }

private:
  Error resolveDestination();
  Error writeTo(StringRef file, fs::CreationDisposition disposition) const;

  StringRef path;
  function_ref<void(raw_ostream &)> write;
  /// A device or a pipe, which a rename would replace instead of writing to.
  bool isStream = false;
  /// `path` without symbolic links.
  SmallString<128> destination;
  /// Holds the data between `prepare` and `commit`.
  std::string temporary;
  /// Another name for the file that was at the destination, if any.
  std::string backup;
};
} // namespace

OutputFile::~OutputFile() {
  for (const std::string &leftover : {temporary, backup})
    if (!leftover.empty())
      std::ignore = fs::remove(leftover);
}

Error OutputFile::writeTo(StringRef file,
                          fs::CreationDisposition disposition) const {
  std::error_code error;
  raw_fd_ostream os(file, error, disposition);
  if (error)
    return errorCodeToError(error);
  write(os);
  os.close();
  error = os.error();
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

Error OutputFile::prepare() {
  if (Error error = resolveDestination())
    return error;
  if (isStream)
    return Error::success();

  // Not `fs::TempFile`, which replaces a % in the name of a directory too.
  SmallString<32> name;
  fs::createUniquePath("/.mp-%%%%%%%%%%%%", name, /*MakeAbsolute=*/false);
  temporary = (sys::path::parent_path(destination) + name).str();
  sys::RemoveFileOnSignal(temporary);
  if (Error error = writeTo(temporary, fs::CD_CreateNew))
    return error;

  ErrorOr<fs::perms> permissions = fs::getPermissions(destination);
  if (!permissions)
    return Error::success();
  // A file system without permissions or links is no reason to fail.
  std::ignore = fs::setPermissions(temporary, *permissions);
  backup = temporary + ".old";
  sys::RemoveFileOnSignal(backup);
  if (!fs::create_hard_link(destination, backup))
    return Error::success();
  return errorCodeToError(fs::copy_file(destination, backup));
}

Error OutputFile::commit() {
  if (isStream)
    return writeTo(path, fs::CD_OpenExisting);
  return errorCodeToError(fs::rename(temporary, destination));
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
    if (Error error = files.emplace_back(wanted[i]).prepare())
      return explain(i, std::move(error));
    for (size_t j = 0; j < i; ++j)
      if (files[i].isSameFileAs(files[j]))
        return explain(
            i, createStringError(Twine(wanted[j].label) + " goes there too"));
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (Error error = files[i].commit()) {
      for (size_t j = 0; j < i; ++j)
        files[j].rollBack();
      return explain(i, std::move(error));
    }
  }
  return Error::success();
}
