mp_add_layer(MPTMTensorDialect TMTensor.cpp)
