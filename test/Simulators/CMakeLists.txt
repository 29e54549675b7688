add_subdirectory(Amx)
add_subdirectory(Ptx)
