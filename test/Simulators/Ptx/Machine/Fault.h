// How the simulator refuses something.

#ifndef PTXSIM_FAULT_H
#define PTXSIM_FAULT_H

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace ptxsim {

/// The values of CUresult that the simulator returns.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidDevice = 101,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  InvalidHandle = 400,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchTimeout = 702,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  CaptureUnsupported = 900,
};

/// Thrown anywhere, and caught at the driver's entry points.
struct Fault {
  Status status;
  std::string message;
};

inline void append(std::string &text, std::string_view part) { text += part; }
inline void append(std::string &text, std::integral auto part) {
  text += std::to_string(part);
}

std::string concat(const auto &...parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status,
                                                 const auto &...parts) {
  throw Fault{status, concat(parts...)};
}

} // namespace ptxsim

#endif // PTXSIM_FAULT_H
