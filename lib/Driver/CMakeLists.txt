mp_add_layer(MPDriver
  AOT/Aot.cpp
  AOT/Header.cpp
  AOT/Interface.cpp
  AOT/Library.cpp
  AOT/Link.cpp
  AOT/Names.cpp
  AOT/Probes.cpp
  AOT/Report.cpp
  Cache/BuildId.cpp
  Cache/Cache.cpp
  Cache/CacheEntry.cpp
  Cache/PruneCache.cpp
  Diagnostics.cpp
  Embedded.cpp
  Emit.cpp
  ForkGuard.cpp
  FreezeLoopInputs.cpp
  JIT/Compiler.cpp
  JIT/Load.cpp
  JIT/SharedLibrary.cpp
  LargeConstants.cpp
  Lower.cpp
  MemoryCheck.cpp
  Options.cpp
  OutOfMemory.cpp
  SelfCheck/Paths.cpp
  SelfCheck/Probe.cpp
  SelfCheck/SelfCheck.cpp
  Source/Explain.cpp
  Source/Parse.cpp
  Source/ReadSource.cpp
  Source/Screen.cpp
  Source/ScreenText.cpp
  Target.cpp
  WriteFiles.cpp)

set(runtime ${PROJECT_BINARY_DIR}/lib/Runtime)
set(headers ${PROJECT_SOURCE_DIR}/include/mp-c)
set(probes ${CMAKE_CURRENT_SOURCE_DIR}/SelfCheck/Probes)
set_property(SOURCE Embedded.cpp PROPERTY OBJECT_DEPENDS
  ${runtime}/Runtime.bc ${runtime}/SingleThreadedRuntime.bc
  ${headers}/Cuda.h ${headers}/Kernel.h ${headers}/Weights.h
  ${probes}/Bf16Products.mlir ${probes}/ByteProducts.mlir)
set_property(SOURCE Embedded.cpp PROPERTY COMPILE_DEFINITIONS
  MP_RUNTIME_DIR="${runtime}" MP_C_HEADER_DIR="${headers}" MP_PROBE_DIR="${probes}")
add_dependencies(MPDriver mp-runtime-bitcode)
