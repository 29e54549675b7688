# Assembles the importable package in <build>/python/mp_mlir.

if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG)
endif()
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later with its "
    "headers, NumPy and nanobind. Set Python_EXECUTABLE to such a Python, or "
    "set MP_ENABLE_PYTHON to OFF.")
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/mp_mlir)

# NOMINSIZE, because the time of a small call is spent in this code.
nanobind_add_module(mp-python NOMINSIZE NB_SUPPRESS_WARNINGS
  native/Arrays/Array.cpp
  native/Arrays/Buffer.cpp
  native/Arrays/DLPack.cpp
  native/Arrays/NumPy.cpp
  native/Arrays/Scalar.cpp
  native/Arrays/Torch.cpp
  native/Bindings.cpp
  native/Calls/Device.cpp
  native/Calls/Dispatcher.cpp
  native/Calls/Function.cpp
  native/Calls/MemoryLock.cpp
  native/Calls/Module.cpp
  native/Operands/Operand.cpp
  native/Operands/PackedWeights.cpp
  native/Operands/WeightFiles.cpp
  native/Support/Errors.cpp
  native/Support/Gil.cpp
  ${PROJECT_SOURCE_DIR}/lib/Runtime/Weights/PendingFile.cpp)
target_include_directories(mp-python PRIVATE native)
target_link_libraries(mp-python PRIVATE mp Python::NumPy)
# With assertions, nanobind checks the GIL at every change of a reference count.
if(NOT CMAKE_BUILD_TYPE)
  target_compile_definitions(mp-python PRIVATE NDEBUG)
  target_compile_definitions(nanobind-static PRIVATE NDEBUG)
endif()
set_target_properties(mp-python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

# Links, so that an edit needs no build.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/mp_mlir
  mp_mlir/*.py mp_mlir/*.pyi mp_mlir/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/mp_mlir/${source}
    ${package}/${source} SYMBOLIC)
endforeach()

# What a wheel has from pyproject.toml, so that torch.compile finds the back end.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/mp_mlir_build-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA
  "Metadata-Version: 2.1\nName: mp-mlir-build\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt
  "[torch_dynamo_backends]\nmp = mp_mlir.torch:backend\n")

# In a wheel, the package's folder is the prefix of all that is installed.
set_target_properties(mp-python PROPERTIES
  INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
install(TARGETS mp-python DESTINATION . COMPONENT Python EXCLUDE_FROM_ALL)
install(DIRECTORY mp_mlir/ DESTINATION . COMPONENT Python EXCLUDE_FROM_ALL
  PATTERN __pycache__ EXCLUDE)
