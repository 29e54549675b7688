mp_add_tool(mp-test-host Inputs/Host.cpp)
