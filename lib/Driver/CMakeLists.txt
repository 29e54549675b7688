mp_add_layer(MPDriver
  AOT/Aot.cpp
  AOT/Embedded.cpp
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
  Cancellation.cpp
  Diagnostics.cpp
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
set_property(SOURCE AOT/Embedded.cpp PROPERTY OBJECT_DEPENDS
  ${runtime}/Runtime.bc ${runtime}/SingleThreadedRuntime.bc
  ${headers}/Cuda.h ${headers}/Kernel.h ${headers}/Weights.h)
set_property(SOURCE AOT/Embedded.cpp PROPERTY COMPILE_DEFINITIONS
  MP_RUNTIME_DIR="${runtime}" MP_C_HEADER_DIR="${headers}")
add_dependencies(MPDriver mp-runtime-bitcode)

set(probes Bf16Products ByteProducts)
set(probe_dir ${CMAKE_CURRENT_SOURCE_DIR}/SelfCheck/Probes)
list(TRANSFORM probes REPLACE .+ ${probe_dir}/\\0.mlir)
set_property(SOURCE SelfCheck/Paths.cpp PROPERTY OBJECT_DEPENDS ${probes})
set_property(SOURCE SelfCheck/Paths.cpp PROPERTY COMPILE_DEFINITIONS
  MP_PROBE_DIR="${probe_dir}")
