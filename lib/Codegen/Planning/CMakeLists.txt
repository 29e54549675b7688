mp_add_layer(MPPlanning
  Lifetime.cpp
  PlanKernels.cpp
  PlanSlice.cpp
  VerifyPlans.cpp
  WidenAccesses.cpp)
