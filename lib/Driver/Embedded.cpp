#include "Embedded.h"

/// Defines `function`, which returns the bytes of the file at `path`.
#define EMBED(function, path)                                                  \
  asm(".pushsection .rodata\n"                                                 \
      ".balign 8\n" #function "Begin: .incbin \"" path "\"\n" #function        \
      "End:\n"                                                                 \
      ".popsection");                                                          \
  extern "C" [[gnu::visibility("hidden")]] const char function##Begin[],       \
      function##End[];                                                         \
  llvm::StringRef mlir::mp::embedded::function() {                             \
    return llvm::StringRef(function##Begin, function##End - function##Begin);  \
  }

EMBED(getRuntime, MP_RUNTIME_DIR "/Runtime.bc")
EMBED(getSingleThreadedRuntime, MP_RUNTIME_DIR "/SingleThreadedRuntime.bc")
EMBED(getKernelHeader, MP_C_HEADER_DIR "/Kernel.h")
EMBED(getWeightsHeader, MP_C_HEADER_DIR "/Weights.h")
EMBED(getCudaHeader, MP_C_HEADER_DIR "/Cuda.h")
EMBED(getBf16Probe, MP_PROBE_DIR "/Bf16Products.mlir")
EMBED(getByteProbe, MP_PROBE_DIR "/ByteProducts.mlir")
