mp_add_layer(MPKernelDialect
  KernelAttrs.cpp
  KernelOps.cpp)
