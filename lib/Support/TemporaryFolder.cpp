#include "mp/Support/TemporaryFolder.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cstdlib>

using namespace llvm;

Expected<std::string> mlir::mp::withTemporaryFolder(
    function_ref<Expected<std::string>(const std::string &)> use) {
  SmallString<128> parent;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  std::string folder = (parent + "/mp-XXXXXX").str();
  // Not `createUniqueDirectory`, which replaces each % in $TMPDIR too.
  if (!mkdtemp(folder.data()))
    return createStringError("cannot make a temporary folder: " +
                             errnoAsErrorCode().message());
  scope_exit cleanup(
      [&] { std::ignore = sys::fs::remove_directories(folder); });
  return use(folder);
}
