// The text of a failure, written into the caller's report without allocating.

#ifndef MP_LIB_RUNTIME_CORE_MESSAGE_H
#define MP_LIB_RUNTIME_CORE_MESSAGE_H

#include "Call.h"

#pragma GCC visibility push(hidden)
namespace mp::runtime {

/// Prints as "argument 'a'" or "result 0".
struct Operand {
  int64_t position;
};

/// Prints as "[3, ?]".
struct Shape {
  const int64_t *sizes;
  int32_t rank;
};

/// Prints as "[4, 1]".
struct Strides {
  const int64_t *steps;
  int32_t rank;
};

/// Fails a call: `return Failure(call, MP_ERROR_VALUE) << "the cause";`.
class Failure {
public:
  [[gnu::cold]] Failure(MpCall &call, MpStatus status);
  operator MpStatus() const { return status; }

  Failure &operator<<(const char *text);
  Failure &operator<<(int32_t value) { return *this << int64_t{value}; }
  Failure &operator<<(int64_t value);
  Failure &operator<<(uint64_t value);
  Failure &operator<<(MpDataType type);
  Failure &operator<<(Operand operand);
  Failure &operator<<(Shape shape);
  Failure &operator<<(Strides strides);

  /// Appends "'a' has shape [3, 4]", or "'n' is 5" for a scalar.
  void describeArgument(int64_t position);

private:
  [[gnu::format(printf, 2, 3)]] Failure &print(const char *format, ...);
  void printDouble(double value);
  void printScalar(const void *data, MpDataType type);

  const MpCall &call;
  MpStatus status;
  /// Null if nobody reads the message, or once it is full.
  char *message = nullptr;
  size_t length = 0;
};

} // namespace mp::runtime
#pragma GCC visibility pop

#endif // MP_LIB_RUNTIME_CORE_MESSAGE_H
