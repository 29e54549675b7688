mp_add_tool(mp-test-infer Inputs/Infer.cpp)
mp_add_tool(mp-test-undescribed Inputs/Undescribed.cpp)
