add_library(ptxsim MODULE
  Driver/Device.cpp
  Driver/DeviceMemory.cpp
  Driver/DeviceModules.cpp
  Instructions/Accesses.cpp
  Instructions/Collectives.cpp
  Instructions/Decoder.cpp
  Instructions/Floats.cpp
  Instructions/Integers.cpp
  Instructions/Matrices.cpp
  Instructions/Moves.cpp
  Machine/Launch.cpp
  Machine/Memory.cpp
  Machine/Request.cpp
  Parser/Joins.cpp
  Parser/Parser.cpp
  Parser/Type.cpp)
target_include_directories(ptxsim PRIVATE .)
# A module has no soname, so loading it by its path does not make it the driver
# of another library in the process, such as PyTorch. Users give that path in
# MP_CUDA_DRIVER, so it does not follow the layout of the sources.
set_target_properties(ptxsim PROPERTIES
  OUTPUT_NAME cuda
  SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/PtxSim
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(ptxsim PRIVATE -ffp-contract=off)
