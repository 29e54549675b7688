# Needs libc alone, so that it can be linked into any C program.
find_package(Threads REQUIRED)
add_library(MPRuntime OBJECT
  Core/Call.cpp
  Core/Cpu.cpp
  Core/Descriptors.cpp
  Core/Dispatch.cpp
  Core/Message.cpp
  Core/Probe.cpp
  Core/Scratch.cpp
  Core/Sort.cpp
  CUDA/CudaCall.cpp
  CUDA/CudaDriver.cpp
  CUDA/CudaStaging.cpp
  Threads/CpuQuota.cpp
  Threads/OpenMP.cpp
  Threads/Threads.cpp)
target_link_libraries(MPRuntime PUBLIC MPHeaders Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(MPRuntime PRIVATE
  -fno-exceptions -fno-rtti -fvisibility-inlines-hidden)
# Its loops run over ranks, and end before an unrolled body would begin.
target_compile_options(MPRuntime PRIVATE -fno-unroll-loops -fno-tree-vectorize)

target_link_libraries(mp PRIVATE MPRuntime)

add_subdirectory(Weights)

# Only its bitcode is used, but the linters need it in the build.
add_library(MPNoOpenMP OBJECT Threads/NoOpenMP.cpp)

# The runtime as LLVM bitcode, which mp-compile links into each library. It
# takes none of the user's flags, because it must run on every x86-64.
function(add_runtime_bitcode name)
  set(parts "")
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM stem)
    set(part ${stem}.bc)
    list(APPEND parts ${part})
    if(NOT source IN_LIST bitcode_sources)
      list(APPEND bitcode_sources ${source})
      add_custom_command(OUTPUT ${part}
        COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${MP_CLANG} -std=c++20 -O2
          -march=x86-64 -fPIC -DNDEBUG -fno-exceptions -fno-rtti
          -fno-unroll-loops -fno-tree-vectorize -fno-ident
          -I${PROJECT_SOURCE_DIR}/include -MD -MF ${part}.d
          -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${part}
        DEPENDS ${source}
        DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${part}.d)
    endif()
  endforeach()
  add_custom_command(OUTPUT ${name}.bc
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-link ${parts} -o ${name}.bc
    DEPENDS ${parts})
  set(bitcode_sources ${bitcode_sources} PARENT_SCOPE)
endfunction()

get_target_property(sources MPRuntime SOURCES)
add_runtime_bitcode(Runtime ${sources})
list(TRANSFORM sources REPLACE /OpenMP /NoOpenMP)
add_runtime_bitcode(SingleThreadedRuntime ${sources})
add_custom_target(mp-runtime-bitcode DEPENDS Runtime.bc SingleThreadedRuntime.bc)
