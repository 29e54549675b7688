configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# Test programs stay apart from the tools.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
add_subdirectory(Harness)
add_subdirectory(CAPI)
add_subdirectory(Driver)
add_subdirectory(Dialect/MP/IR)
add_subdirectory(Dialect/MP/Transforms)
add_subdirectory(Fuzz)
add_subdirectory(Runtime)
add_subdirectory(Simulators)
