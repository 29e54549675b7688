mp_add_c_test(compile compile.c)
mp_add_c_test(load Inputs/Load.c)
mp_add_c_test(program program.c)
mp_add_c_test(weights weights.c MPCheckedRuntime)
