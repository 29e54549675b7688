foreach(name cache errors layouts loops packed threads)
  mp_add_c_test(${name} ${name}.c MPCheckedRuntime)
endforeach()
# It brings its own malloc.
mp_add_c_test(memory memory.c)

add_library(mp-fenced-call MODULE Inputs/FencedCall.cpp)
target_link_libraries(mp-fenced-call PRIVATE mp)
set_target_properties(mp-fenced-call PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# These link the runtime as a C program would, without the C++ library.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
foreach(name cpu interface openmp pending-file quota)
  add_executable(mp-test-${name} ${name}.cpp)
  target_include_directories(mp-test-${name} PRIVATE ../Harness)
  target_compile_options(mp-test-${name} PRIVATE -fno-exceptions)
  target_link_libraries(mp-test-${name} PRIVATE MPRuntime)
  set_target_properties(mp-test-${name} PROPERTIES LINKER_LANGUAGE C)
endforeach()

target_link_libraries(mp-test-pending-file PRIVATE mp-weights)
target_link_options(mp-test-pending-file PRIVATE LINKER:--wrap=open)

add_library(gomp-mock MODULE Inputs/MockOpenMP.c)
set_target_properties(gomp-mock PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
foreach(name openmp quota)
  target_compile_definitions(mp-test-${name} PRIVATE
    MOCK_OPENMP="$<TARGET_FILE:gomp-mock>")
endforeach()
target_link_options(mp-test-quota PRIVATE LINKER:--wrap=fopen)

add_executable(mp-test-late-load late-load.c)
target_include_directories(mp-test-late-load PRIVATE ../Harness)
target_link_libraries(mp-test-late-load PRIVATE ${CMAKE_DL_LIBS})
