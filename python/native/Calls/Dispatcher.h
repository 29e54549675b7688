// Finds the kernel of an op for the operands and options of a call.

#ifndef MP_PYTHON_DISPATCHER_H
#define MP_PYTHON_DISPATCHER_H

#include "Function.h"

namespace mp::python {

/// What a kernel may be specialised on, apart from the op's options.
struct OperandType {
  std::string name;
  /// Empty for a scalar, whose type the op chooses.
  std::string dtype;
  size_t rank = 0;
  /// Whether the kernel gets it with its last two dimensions swapped.
  bool flipped = false;
  /// Empty unless it is packed, and then like "f16, panel16_v1".
  std::string format;
  bool hasScales = false;
};

class Dispatcher {
public:
  using Parameter = std::pair<std::string, Kind>;

  /// `build(operand_types, options, target)` checks its arguments, and returns
  /// a Function that takes the operands that are present.
  Dispatcher(std::vector<Parameter> parameters, nb::callable build)
      : parameters(std::move(parameters)), build(std::move(build)) {}

  nb::object call(const nb::tuple &arguments, const nb::tuple &options,
                  nb::handle target, nb::handle out);

private:
  struct Signature;
  nb::list describe(std::span<const Signature> signatures,
                    const Operands &operands) const;

  nb::object findFunction(std::span<const Signature> signatures,
                          const Operands &operands, const nb::tuple &options,
                          nb::handle target);

  std::vector<Parameter> parameters;
  nb::callable build;
  /// Maps the operands' signatures, the options and the target to a Function.
  nb::dict functions;

  /// A call site passes the same objects every time, and comparing their
  /// addresses is several times cheaper than a look-up in `functions`.
  struct Recent {
    std::string identity;
    /// Held so that no other object gets an address that is in `identity`.
    nb::object key;
    nb::object function;
  };
  std::array<Recent, 64> recent;
};

} // namespace mp::python

#endif // MP_PYTHON_DISPATCHER_H
