mp_add_layer(MPSums
  SumOfProducts.cpp
  SumStep.cpp)
