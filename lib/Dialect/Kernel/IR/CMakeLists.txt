mp_add_layer(MPKernelDialect KernelOps.cpp)
