if(NOT MP_ASAN_LIBRARY)
  return()
endif()

# mp_add_fuzzer(<name> <sources>...): test/bin/mp-fuzz-<name>, from <name>.cpp
# and the sources of the parser, which are compiled again to guide it.
function(mp_add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(mp-fuzz-${name} ${name}.cpp ${ARGN})
  target_include_directories(mp-fuzz-${name} PRIVATE ../Harness ${PROJECT_SOURCE_DIR})
  target_compile_options(mp-fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(mp-fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(mp-fuzz-${name} PRIVATE MPSanitizers mp MPUpstream)
  add_dependencies(mp-fuzz-${name} mp-generated)
endfunction()

mp_add_fuzzer(cache lib/Driver/Cache/CacheEntry.cpp)
mp_add_fuzzer(npy tools/mp-run/Npy/Npy.cpp tools/mp-run/Npy/NpyHeader.cpp)
get_target_property(sources MPWeightsObjects SOURCES)
list(TRANSFORM sources PREPEND lib/Runtime/Weights/)
mp_add_fuzzer(weights ${sources})
