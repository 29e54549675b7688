mp_add_layer(MPSupport
  Emitter.cpp
  FloatConversion.cpp
  Footprint.cpp
  Linalg.cpp
  Random.cpp
  SumTree.cpp
  TemporaryFolder.cpp)
