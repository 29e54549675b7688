// How the tools read sources and write results.

#ifndef MP_DRIVER_FILES_H
#define MP_DRIVER_FILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <functional>

namespace mlir::mp {

/// `source` as MLIR's parser needs it, perhaps in `storage`. The parser takes
/// neither the byte-order mark nor the UTF-16 that some Windows editors and
/// shells save.
llvm::Expected<llvm::StringRef> prepareSource(llvm::StringRef source,
                                              std::string &storage);

/// Reads a file, or stdin for "-", and prepares it.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

/// Refuses a prepared source on which MLIR's readers or verifiers would crash
/// or hang. It may start a process to find out. A `splitMarker` that is not
/// empty separates texts that are each read on their own.
llvm::Error screenSource(llvm::StringRef source,
                         llvm::StringRef splitMarker = "");

struct FileToWrite {
  std::string path;
  /// What messages call the contents, such as "result 0".
  std::string label;
  std::function<void(llvm::raw_ostream &)> write;
};

/// Writes all files. After a failure, every file is as it was.
llvm::Error writeFiles(llvm::ArrayRef<FileToWrite> files);

/// Writes one file atomically. Unlike `writeFiles`, it installs no signal
/// handler, so it may run in any host.
std::error_code replaceFile(const std::string &path, llvm::StringRef contents,
                            unsigned mode = 0666);

} // namespace mlir::mp

#endif // MP_DRIVER_FILES_H
