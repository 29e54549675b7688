// Keeps calls on several threads from meeting in memory that one of them
// updates in place, such as embedding tables.

#ifndef MP_PYTHON_TURN_H
#define MP_PYTHON_TURN_H

#include "Operands/Operand.h"

#include <optional>
#include <thread>

namespace mp::python {

/// A reader-writer lock on the memory of some operands, of which those that are
/// state are written. Turns are served in the order of their arrival. The GIL
/// guards their queue, so one that need not wait costs a few instructions.
class Turn {
public:
  /// Makes a fork wait for updates, so that its child sees none half done.
  static void watchForks();

  /// Waits without the GIL. `operands` must outlive it; null reads all memory.
  explicit Turn(const Operands *operands);
  Turn(const Turn &) = delete;
  Turn &operator=(const Turn &) = delete;
  ~Turn();

private:
  bool conflictsWith(const Turn &other) const;
  bool mustWait() const;

  const Operands *operands;
  bool writes;
  std::thread::id thread = std::this_thread::get_id();
  /// The one that arrived before.
  Turn *earlier = nullptr;
};

/// A turn for Python's `with`.
class TurnOnArrays {
public:
  TurnOnArrays(const nb::list &arrays, bool writes);

  void enter() { turn.emplace(&operands); }
  void exit(const nb::args &) { turn.reset(); }

private:
  Arena arena;
  Operands operands;
  std::optional<Turn> turn;
};

} // namespace mp::python

#endif // MP_PYTHON_TURN_H
