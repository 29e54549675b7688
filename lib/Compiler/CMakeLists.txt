mp_add_layer(MPCompiler
  Aot/Aot.cpp
  Aot/Embedded.cpp
  Aot/Header.cpp
  Aot/Interface.cpp
  Aot/Library.cpp
  Aot/Link.cpp
  Aot/Names.cpp
  Aot/Probes.cpp
  Aot/Report.cpp
  BuildId.cpp
  Cache.cpp
  CacheEntry.cpp
  Cancellation.cpp
  Compiler.cpp
  Diagnostics.cpp
  Emit.cpp
  ForkGuard.cpp
  FreezeLoopInputs.cpp
  Load.cpp
  Lower.cpp
  MemoryCheck.cpp
  Options.cpp
  OutOfMemory.cpp
  Parse.cpp
  PruneCache.cpp
  ReadSource.cpp
  Screen.cpp
  ScreenText.cpp
  SelfCheck/Paths.cpp
  SelfCheck/Probe.cpp
  SelfCheck/SelfCheck.cpp
  SharedLibrary.cpp
  Target.cpp
  WriteFiles.cpp)

set(runtime ${PROJECT_BINARY_DIR}/lib/Runtime)
set(headers ${PROJECT_SOURCE_DIR}/include/mp-c)
set_property(SOURCE Aot/Embedded.cpp PROPERTY OBJECT_DEPENDS
  ${runtime}/Runtime.bc ${runtime}/SingleThreadedRuntime.bc
  ${headers}/Cuda.h ${headers}/Kernel.h ${headers}/Weights.h)
set_property(SOURCE Aot/Embedded.cpp PROPERTY COMPILE_DEFINITIONS
  MP_RUNTIME_DIR="${runtime}" MP_C_HEADER_DIR="${headers}")
add_dependencies(MPCompiler mp-runtime-bitcode)

set(probes Bf16Products ByteProducts)
set(probe_dir ${CMAKE_CURRENT_SOURCE_DIR}/SelfCheck/Probes)
list(TRANSFORM probes REPLACE .+ ${probe_dir}/\\0.mlir)
set_property(SOURCE SelfCheck/Paths.cpp PROPERTY OBJECT_DEPENDS ${probes})
set_property(SOURCE SelfCheck/Paths.cpp PROPERTY COMPILE_DEFINITIONS
  MP_PROBE_DIR="${probe_dir}")
