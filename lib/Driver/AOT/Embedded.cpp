#include "Embedded.h"

#include "../Embed.h"

using namespace mlir::mp;

MP_EMBED(aot, getRuntime, MP_RUNTIME_DIR "/Runtime.bc")
MP_EMBED(aot, getSingleThreadedRuntime,
         MP_RUNTIME_DIR "/SingleThreadedRuntime.bc")
MP_EMBED(aot, getKernelHeader, MP_C_HEADER_DIR "/Kernel.h")
MP_EMBED(aot, getWeightsHeader, MP_C_HEADER_DIR "/Weights.h")
MP_EMBED(aot, getCudaHeader, MP_C_HEADER_DIR "/Cuda.h")
