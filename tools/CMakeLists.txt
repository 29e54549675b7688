mp_add_tool(mp-opt mp-opt/mp-opt.cpp)
mp_add_tool(mp-compile mp-compile/mp-compile.cpp)
add_subdirectory(mp-run)
mp_add_tool(mp-lsp-server
  mp-lsp-server/ScreenedInput.cpp
  mp-lsp-server/mp-lsp-server.cpp)

# libmp starts it, and looks for it in its own folder.
block()
  set(MP_INSTALL_TOOLS OFF)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  mp_add_tool(mp-try-source mp-try-source/mp-try-source.cpp)
  install(TARGETS mp-try-source RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR})
endblock()

add_library(MPPlugin MODULE mp-plugin/mp-plugin.cpp)
_mp_use_mlir(MPPlugin)
target_link_libraries(MPPlugin PRIVATE mp)
# The precompiled header was made without CMake's MPPlugin_EXPORTS.
set_target_properties(MPPlugin PROPERTIES PREFIX "" DEFINE_SYMBOL "")
mp_install(MPPlugin Plugin)
