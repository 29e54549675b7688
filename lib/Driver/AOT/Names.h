// Makes C identifiers and comments of any text.

#ifndef MP_LIB_DRIVER_AOT_NAMES_H
#define MP_LIB_DRIVER_AOT_NAMES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringSet.h"

#include <string>

namespace mlir::mp::aot {

/// Keeps the ASCII letters and digits of `text`, with one underscore for each
/// gap between them. The result may be empty, or start with a digit.
std::string sanitize(llvm::StringRef text);

/// Spells `text` so that it cannot end, nest or continue a comment.
std::string escapeForComment(llvm::StringRef text);

/// Hands out identifiers that are distinct, and that mean nothing in C or C++.
class Scope {
public:
  void reserve(llvm::StringRef name) { taken.insert(name); }

  /// Returns `wanted`, with a number if need be. It also reserves the result
  /// with each of `suffixes`.
  std::string claim(llvm::StringRef wanted,
                    llvm::ArrayRef<llvm::StringRef> suffixes = {});

private:
  llvm::StringSet<> taken;
};

} // namespace mlir::mp::aot

#endif // MP_LIB_DRIVER_AOT_NAMES_H
