#include "Gil.h"

#include <atomic>
#include <exception>
#include <pthread.h>
#include <thread>
#include <unistd.h>

namespace mp::python {

/// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kPollInterval(50);

static std::atomic<int> numInCompiler;
/// Whether this thread has run a kernel or the compiler.
static thread_local bool isCaller = false;

bool isFinalizing() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing();
#else
  return _Py_IsFinalizing();
#endif
}

[[noreturn]] static void park() {
  while (true)
    pause();
}

/// Unlike `PyGILState_Check`, it is right after the interpreter is gone too.
static bool holdsGil() {
  PyThreadState *own = PyGILState_GetThisThreadState();
  return own && own == _PyThreadState_UncheckedGet();
}

void parkIfEnded() {
  if (isFinalizing() && !holdsGil())
    park();
}

WithoutGil::WithoutGil() : state(PyEval_SaveThread()) { isCaller = true; }

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    park();
  }
}

/// PyTorch gives up the GIL to answer `is_neg` and to free a result, and takes
/// it back in a destructor, where `pthread_exit` ends in `std::terminate`.
static void parkCallersThatTerminate() {
  static std::thread::id exiting = std::this_thread::get_id();
  static std::terminate_handler previous = std::set_terminate([] {
    if (isCaller && std::this_thread::get_id() != exiting)
      parkIfEnded();
    previous();
  });
}

void watchExit() {
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function(parkCallersThatTerminate));
  // By then no other thread can take the GIL, so none enters again.
  Py_AtExit([] {
    while (int count = numInCompiler)
      numInCompiler.wait(count);
  });
  pthread_atfork(nullptr, nullptr, [] { numInCompiler = 0; });
}

void InCompiler::enter() {
  nextPoll = std::chrono::steady_clock::now() + kPollInterval;
  ++numInCompiler;
  released.emplace();
}

void InCompiler::leave() {
  --numInCompiler;
  numInCompiler.notify_all();
  released.reset();
}

bool InCompiler::isInterrupted() {
  if (std::chrono::steady_clock::now() < nextPoll)
    return false;
  leave();
  bool hasRaised = PyErr_CheckSignals() != 0;
  enter();
  return hasRaised;
}

} // namespace mp::python
