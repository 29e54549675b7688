mp_add_layer(MPSums
  SumStep.cpp)
