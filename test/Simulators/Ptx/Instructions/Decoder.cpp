#include "Instructions/Decoder.h"

#include <algorithm>
#include <utility>

namespace ptxsim {

Register Kernel::getConstant(uint64_t value) {
  auto [entry, isNew] = constants.try_emplace(value, registerCount);
  registerCount += isNew;
  return entry->second;
}

Decoder::Decoder(Kernel &kernel, Instruction &instruction,
                 std::string_view opcode, std::vector<Operand> operands)
    : kernel(kernel), instruction(instruction), operands(std::move(operands)) {
  for (size_t dot; (dot = opcode.rfind('.')) != std::string_view::npos;) {
    modifiers.insert(modifiers.begin(), opcode.substr(dot + 1));
    opcode = opcode.substr(0, dot);
  }
  name = opcode;
}

void Decoder::refuse() const {
  fail(Status::InvalidPtx, "unknown instruction '", instruction.text, "'");
}

void Decoder::decode() {
  if (hasFloatType() && peek() && peek()->kind == Operand::InRegister)
    kernel.floatResults.insert(peek()->reg);
  Action &run = instruction.run = decodeControl();
  for (auto family : {decodeMove, decodeComparison, decodeConversion,
                      decodeAccess, decodeCollective, decodeMma,
                      hasFloatType() ? decodeFloat : decodeInteger})
    if (!run)
      run = family(*this);
  if (!run || !modifiers.empty() || peek())
    refuse();
}

Action Decoder::decodeControl() {
  if (name == "bra" || (name == "brx" && take("idx"))) {
    instruction.flow = Instruction::Branch;
    if (name == "brx")
      instruction.selector = source(kU32);
    labels.push_back(next().label);
  } else if (name == "ret" || name == "exit") {
    instruction.flow = Instruction::Exit;
  } else if (name == "trap") {
    instruction.flow = Instruction::Trap;
  } else {
    return nullptr;
  }
  take("uni");
  return [](Warp &, Mask) {};
}

bool Decoder::take(std::string_view modifier) {
  auto found = std::ranges::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

int Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view &choice : choices)
    if (take(choice))
      return &choice - choices.begin();
  return -1;
}

int Decoder::requireOneOf(std::initializer_list<std::string_view> choices) {
  int position = takeOneOf(choices);
  if (position < 0)
    refuse();
  return position;
}

Type Decoder::takeType() {
  for (std::string_view modifier : modifiers)
    if (std::optional<Type> type = Type::parse(modifier)) {
      take(modifier);
      return *type;
    }
  refuse();
}

bool Decoder::hasFloatType() const {
  for (std::string_view modifier : modifiers)
    if (std::optional<Type> type = Type::parse(modifier))
      return type->isFloat();
  return false;
}

std::optional<Rounding> Decoder::takeRounding() {
  int position = takeOneOf({"rn", "rz", "rm", "rp"});
  return position < 0 ? std::nullopt : std::optional(Rounding(position));
}

const Operand *Decoder::peek() const {
  return taken < operands.size() ? &operands[taken] : nullptr;
}

const Operand &Decoder::next() {
  if (!peek())
    refuse();
  return operands[taken++];
}

Register Decoder::asResult(const Operand &operand) {
  if (operand.label == "_")
    return kernel.registerCount++;
  if (operand.kind != Operand::InRegister || operand.negated)
    refuse();
  return operand.reg;
}

Register Decoder::asSource(const Operand &operand, Type type) {
  if (operand.kind == Operand::InRegister && !operand.negated)
    return operand.reg;
  if (operand.kind == Operand::Label)
    fail(Status::InvalidPtx, "unknown name '", operand.label, "'");
  if (operand.kind != Operand::Literal)
    refuse();
  uint64_t value = operand.value;
  if (type.isFloat() && operand.type.isFloat() && type != operand.type)
    value = type.fromDouble(operand.type.toDouble(value));
  return kernel.getConstant(type == kPredicate ? value != 0 : value);
}

Register Decoder::result() { return asResult(next()); }

std::pair<Register, Register> Decoder::resultPair() {
  const Operand &operand = next();
  if (operand.kind == Operand::Pair)
    return {asResult(operand.parts[0]), asResult(operand.parts[1])};
  return {asResult(operand), kernel.registerCount++};
}

std::vector<Register> Decoder::results() {
  const Operand &operand = next();
  if (operand.kind != Operand::List)
    return {asResult(operand)};
  std::vector<Register> registers;
  registers.reserve(operand.parts.size());
  for (const Operand &part : operand.parts)
    registers.push_back(asResult(part));
  return registers;
}

Register Decoder::source(Type type) { return asSource(next(), type); }

std::vector<Register> Decoder::sources(Type type) {
  const Operand &operand = next();
  if (operand.kind != Operand::List)
    return {asSource(operand, type)};
  std::vector<Register> registers;
  registers.reserve(operand.parts.size());
  for (const Operand &part : operand.parts)
    registers.push_back(asSource(part, type));
  return registers;
}

std::pair<Register, bool> Decoder::condition() {
  Operand operand = next();
  bool negated = std::exchange(operand.negated, false);
  return {asSource(operand, kPredicate), negated};
}

uint64_t Decoder::literal() {
  const Operand &operand = next();
  if (operand.kind != Operand::Literal)
    refuse();
  return operand.value;
}

Address Decoder::address() {
  const Operand &operand = next();
  if (operand.kind != Operand::Address)
    refuse();
  const Operand &base = operand.parts[0];
  return {asSource(base, kU64), operand.value, lowBits(base.type.bits)};
}

} // namespace ptxsim
