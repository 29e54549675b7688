// The counter-based generator that the description of mp.cast specifies.

#ifndef MP_LIB_REFERENCE_MPOPS_RANDOM_H
#define MP_LIB_REFERENCE_MPOPS_RANDOM_H

#include <cstdint>

namespace mlir::mp::reference {

class RandomDraws {
public:
  explicit RandomDraws(uint64_t seed) : key(seed + 0x9E3779B97F4A7C15) {
    key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9;
    key = (key ^ (key >> 27)) * 0x94D049BB133111EB;
    key ^= key >> 31;
  }

  uint64_t getKey() const { return key; }

  uint32_t at(uint64_t position) const {
    uint64_t counter = position ^ key;
    return mix(mix(static_cast<uint32_t>(counter)) ^
               static_cast<uint32_t>(counter >> 32));
  }

private:
  static uint32_t mix(uint32_t h) {
    h = (h ^ (h >> 16)) * 0x85EBCA6B;
    h = (h ^ (h >> 13)) * 0xC2B2AE35;
    return h ^ (h >> 16);
  }

  uint64_t key;
};

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_MPOPS_RANDOM_H
