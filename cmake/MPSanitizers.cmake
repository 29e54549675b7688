# AddressSanitizer and UBSan: for everything if MP_SANITIZE is on, and else for
# the tests that link MPSanitizers.

# The check of function types reads the bytes before the callee, which need not
# be mapped if that is a kernel.
set(flags -fsanitize=address,undefined -fno-sanitize=function
  -fno-sanitize-recover=all -fno-omit-frame-pointer -gline-tables-only -O1)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
    OUTPUT_VARIABLE runtime_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir
    OUTPUT_VARIABLE resource_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_library(MP_ASAN_LIBRARY NAMES clang_rt.asan clang_rt.asan-x86_64
    PATHS ${runtime_dir} ${resource_dir}/lib/linux NO_DEFAULT_PATH)
endif()

add_library(MPSanitizers INTERFACE)
if(MP_ASAN_LIBRARY)
  target_compile_options(MPSanitizers INTERFACE ${flags})
  target_link_options(MPSanitizers INTERFACE ${flags})
endif()

if(MP_SANITIZE)
  if(NOT MP_ASAN_LIBRARY)
    message(FATAL_ERROR "MP_SANITIZE needs Clang and its sanitizers' runtime, "
      "which Debian has in libclang-rt-22-dev.")
  endif()
  add_compile_options(${flags})
  # A shared runtime, which Python and mlir-opt can preload.
  cmake_path(GET MP_ASAN_LIBRARY PARENT_PATH runtime_dir)
  add_link_options(${flags} -shared-libsan LINKER:-rpath,${runtime_dir})
endif()
