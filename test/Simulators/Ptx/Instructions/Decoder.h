// From the parts of a statement to the closure that executes it.

#ifndef PTXSIM_DECODER_H
#define PTXSIM_DECODER_H

#include "Machine/Fault.h"
#include "Machine/Warp.h"
#include "Parser/Type.h"

namespace ptxsim {

struct Operand {
  enum Kind { InRegister, Literal, List, Pair, Address, Label };

  Kind kind = Literal;
  Register reg = 0;
  /// A register's declared type, or kF32 or kF64 for such a literal.
  Type type = kU64;
  bool negated = false;
  /// A literal's bits, or an address's offset.
  uint64_t value = 0;
  /// Of `{a, b}` and `a|b`, or an address's base.
  std::vector<Operand> parts;
  std::string_view label;
};

struct Address {
  uint64_t get(const Warp &warp, int lane) const {
    return (warp[base][lane] + offset) & mask;
  }
  Register base;
  uint64_t offset, mask;
};

/// Hands out a statement's modifiers and then its operands in order. Whatever
/// is left over is refused, so nothing is ignored by accident.
class Decoder {
public:
  Decoder(Kernel &kernel, Instruction &instruction, std::string_view opcode,
          std::vector<Operand> operands);

  /// Fills in the instruction, but for the targets of its `labels`.
  void decode();
  [[noreturn]] void refuse() const;

  bool take(std::string_view modifier);
  /// The position among the choices of the one that was taken, else -1.
  int takeOneOf(std::initializer_list<std::string_view> choices);
  /// As takeOneOf, but there must be one.
  int requireOneOf(std::initializer_list<std::string_view> choices);
  Type takeType();
  /// Whether the first of the types that are left is a float.
  bool hasFloatType() const;
  std::optional<Rounding> takeRounding();

  const Operand *peek() const;
  Register result();
  /// `a|b`, or `a` and a register that nothing reads.
  std::pair<Register, Register> resultPair();
  /// `{a, b}`, or `a` as a list of one.
  std::vector<Register> results();
  Register source(Type type);
  std::vector<Register> sources(Type type);
  /// A predicate, and whether it is negated.
  std::pair<Register, bool> condition();
  uint64_t literal();
  Address address();

  Kernel &kernel;
  Instruction &instruction;
  std::string_view name;
  std::vector<std::string_view> labels;

private:
  const Operand &next();
  Register asResult(const Operand &operand);
  Register asSource(const Operand &operand, Type type);
  Action decodeControl();

  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;
  size_t taken = 0;
};

// Each gives a null action for a name that is not of its family.
Action decodeMove(Decoder &decoder);
Action decodeComparison(Decoder &decoder);
Action decodeInteger(Decoder &decoder);
Action decodeFloat(Decoder &decoder);
Action decodeConversion(Decoder &decoder);
Action decodeAccess(Decoder &decoder);
Action decodeCollective(Decoder &decoder);
Action decodeMma(Decoder &decoder);

/// Decodes a result and a source of each type, and computes the one from the
/// others in every lane.
template <typename Function, std::same_as<Type>... Types>
Action decodeLanewise(Decoder &decoder, Function function, Types... types) {
  Register result = decoder.result();
  std::array<Register, sizeof...(Types)> sources{decoder.source(types)...};
  return [=](Warp &warp, Mask mask) {
    std::apply(
        [&](auto... source) {
          // Copies, which the stores below cannot alias.
          Function compute = function;
          Lanes *registers = warp.registers;
          uint64_t *results = registers[result].data();
          forEachLane(mask, [&](int lane) {
            results[lane] = compute(registers[source][lane]...);
          });
        },
        sources);
  };
}

} // namespace ptxsim

#endif // PTXSIM_DECODER_H
