// Puts a file into the library.

#ifndef MP_LIB_DRIVER_EMBED_H
#define MP_LIB_DRIVER_EMBED_H

#include "llvm/ADT/StringRef.h"

/// Defines `scope::function`, which returns the bytes of the file at `path`.
#define MP_EMBED(scope, function, path)                                        \
  asm(".pushsection .rodata\n"                                                 \
      ".balign 8\n" #function "Begin: .incbin \"" path "\"\n" #function        \
      "End:\n"                                                                 \
      ".popsection");                                                          \
  extern "C" [[gnu::visibility("hidden")]] const char function##Begin[],       \
      function##End[];                                                         \
  llvm::StringRef scope::function() {                                          \
    return llvm::StringRef(function##Begin, function##End - function##Begin);  \
  }

#endif // MP_LIB_DRIVER_EMBED_H
