// Lets other threads run Python, and survives the interpreter's end.
//
// Once the interpreter is finalizing, it ends any other thread that wants the
// GIL with `pthread_exit`. Unwinding C++ frames that way aborts the process, so
// such a thread is parked for good instead, as Python does itself from 3.14 on.

#ifndef MP_PYTHON_GIL_H
#define MP_PYTHON_GIL_H

#include "Errors.h"

#include <chrono>
#include <optional>

namespace mp::python {

/// Call it once, when the module is imported.
void watchExit();

bool isFinalizing();

/// For a destructor: parks a thread whose `pthread_exit` has unwound this far.
void parkIfEnded();

/// Goes around code that calls into Python.
struct ParkAtExit {
  ~ParkAtExit() { parkIfEnded(); }
};

/// Calls what may give up the GIL. The thread is parked before any destructor
/// of the caller's could free an object without it.
template <typename... Arguments>
nb::object callPython(nb::handle function, Arguments &&...arguments) {
  ParkAtExit park;
  return function(std::forward<Arguments>(arguments)...);
}

class WithoutGil {
public:
  WithoutGil();
  WithoutGil(const WithoutGil &) = delete;
  WithoutGil &operator=(const WithoutGil &) = delete;
  ~WithoutGil();

private:
  PyThreadState *state;
};

/// `WithoutGil` for a call that runs MLIR or LLVM, whose globals are destroyed
/// at exit. The process waits for it, or for its next `isInterrupted`.
class InCompiler {
public:
  InCompiler() { enter(); }
  ~InCompiler() { leave(); }

  /// Runs Python's signal handlers now and then. If one raises, the error stays
  /// pending.
  bool isInterrupted();

private:
  void enter();
  void leave();

  std::optional<WithoutGil> released;
  std::chrono::steady_clock::time_point nextPoll;
};

} // namespace mp::python

#endif // MP_PYTHON_GIL_H
