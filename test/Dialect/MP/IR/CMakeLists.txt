mp_add_tool(mp-test-infer Inputs/Infer.cpp)
