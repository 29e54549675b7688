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
get_target_property(sources MPRuntime SOURCES)
foreach(source IN LISTS sources ITEMS Threads/NoOpenMP.cpp)
  cmake_path(GET source STEM stem)
  add_custom_command(OUTPUT ${stem}.bc
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${MP_CLANG} -std=c++20 -O2
      -march=x86-64 -fPIC -DNDEBUG -fno-exceptions -fno-rtti
      -fno-unroll-loops -fno-tree-vectorize -fno-ident
      -I${PROJECT_SOURCE_DIR}/include -MD -MF ${stem}.bc.d
      -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${stem}.bc
    DEPENDS ${source}
    DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${stem}.bc.d)
endforeach()

function(link_bitcode output)
  add_custom_command(OUTPUT ${output}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-link ${ARGN} -o ${output}
    DEPENDS ${ARGN})
endfunction()

list(TRANSFORM sources REPLACE ".*/(.*)[.]cpp" "\\1.bc" OUTPUT_VARIABLE parts)
link_bitcode(Runtime.bc ${parts})
list(TRANSFORM parts REPLACE ^OpenMP NoOpenMP)
link_bitcode(SingleThreadedRuntime.bc ${parts})
add_custom_target(mp-runtime-bitcode DEPENDS Runtime.bc SingleThreadedRuntime.bc)
