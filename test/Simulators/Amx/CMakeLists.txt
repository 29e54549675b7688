add_library(amxsim MODULE Instructions.cpp System.cpp)
target_link_libraries(amxsim PRIVATE MPUpstream ${CMAKE_DL_LIBS})
set_target_properties(amxsim PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
