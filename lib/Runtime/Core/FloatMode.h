// Shields a kernel from its thread's floating-point mode, and the reverse.

#ifndef MP_LIB_RUNTIME_CORE_FLOATMODE_H
#define MP_LIB_RUNTIME_CORE_FLOATMODE_H

#include <xmmintrin.h>

namespace mp::runtime {

/// While it lives, this thread rounds to nearest even, keeps subnormals and
/// masks exceptions. MXCSR is slow to write, so it is written only to change.
class DefaultFloatMode {
public:
  DefaultFloatMode() : saved(_mm_getcsr()) {
    if ((saved & ~kExceptionFlags) != kDefault)
      _mm_setcsr(kDefault);
  }
  ~DefaultFloatMode() {
    if (_mm_getcsr() != saved)
      _mm_setcsr(saved);
  }
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  DefaultFloatMode &operator=(const DefaultFloatMode &) = delete;

private:
  static constexpr unsigned kDefault = _MM_MASK_MASK;
  static constexpr unsigned kExceptionFlags = _MM_EXCEPT_MASK;
  unsigned saved;
};

} // namespace mp::runtime

#endif // MP_LIB_RUNTIME_CORE_FLOATMODE_H
