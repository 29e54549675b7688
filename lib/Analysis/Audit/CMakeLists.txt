mp_add_layer(MPAudit
  Accumulators.cpp
  Audit.cpp
  DoubleRounding.cpp
  Normalization.cpp
  Offsets.cpp
  Overflow.cpp
  Trace.cpp)
