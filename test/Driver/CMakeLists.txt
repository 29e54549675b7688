mp_add_tool(mp-test-emit Inputs/Emit.cpp)
mp_add_tool(mp-test-probes Inputs/Probes.cpp)
