mp_add_layer(MPCAPI
  Compiler.cpp
  Contract.cpp
  Program.cpp
  Reference.cpp)
