add_library(MPWeightsObjects OBJECT
  Json.cpp Matrix.cpp PendingFile.cpp Read.cpp Support.cpp Write.cpp)
target_link_libraries(MPWeightsObjects PRIVATE MPHeaders)
target_compile_options(MPWeightsObjects PRIVATE
  -fno-exceptions -fno-rtti -fvisibility-inlines-hidden)
target_sources(mp PRIVATE $<TARGET_OBJECTS:MPWeightsObjects>)

# For programs that call ahead-of-time kernels, and have no libmp.
add_library(mp-weights STATIC $<TARGET_OBJECTS:MPWeightsObjects>)
target_link_libraries(mp-weights PUBLIC MPHeaders)
mp_install(mp-weights Weights)
