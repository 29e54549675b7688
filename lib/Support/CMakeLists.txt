mp_add_layer(MPSupport
  Emitter.cpp
  FloatConversion.cpp
  Footprint.cpp
  Linalg.cpp
  Random.cpp
  RunTool.cpp
  SumTree.cpp)
