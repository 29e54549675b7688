# The C headers promise C99.
add_library(MPTestHarness STATIC Harness.c)
target_include_directories(MPTestHarness PUBLIC .)
target_compile_options(MPTestHarness PUBLIC -std=c99 -pedantic-errors)
target_compile_definitions(MPTestHarness PUBLIC _GNU_SOURCE)
find_package(Threads REQUIRED)
target_link_libraries(MPTestHarness PUBLIC mp Threads::Threads)

# The runtime again, with sanitizers if there are any. In a program, it takes
# the place of the one in libmp, for kernels too.
add_library(MPCheckedRuntime OBJECT)
foreach(original MPRuntime MPWeightsObjects)
  get_target_property(sources ${original} SOURCES)
  get_target_property(folder ${original} SOURCE_DIR)
  list(TRANSFORM sources PREPEND ${folder}/)
  target_sources(MPCheckedRuntime PRIVATE ${sources})
endforeach()
target_link_libraries(MPCheckedRuntime PUBLIC
  MPHeaders MPSanitizers Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(MPCheckedRuntime PRIVATE -fno-exceptions -fno-rtti)

# mp_add_c_test(<name> <source> [<library>...]): test/bin/mp-test-<name>, on
# lit's PATH.
function(mp_add_c_test name source)
  add_executable(mp-test-${name} ${source})
  target_link_libraries(mp-test-${name} PRIVATE MPTestHarness ${ARGN})
endfunction()
