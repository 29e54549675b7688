// The directives, declarations and operands of PTX.

#include "Instructions/Decoder.h"
#include "Parser/Lexer.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <unordered_map>

namespace ptxsim {

namespace {
struct Declaration {
  std::string_view name;
  Type type;
  size_t size = 0, alignment = 0;
};

class Parser {
public:
  Parser(std::string_view text, Module &module) : lexer(text), module(module) {}
  void parseModule();

  Lexer lexer;
  /// Of the statement that is being read.
  int line = 1;

private:
  using Scope = std::unordered_map<std::string, Operand>;

  Operand parseLiteral();
  uint64_t parseInteger() { return parseLiteral().value; }
  Operand parseOperand();
  Declaration parseDeclaration();
  void define(std::string_view name, uint64_t address);
  void place(const Declaration &declaration, std::vector<Variable> &variables,
             size_t start, size_t gap);
  void placeShared(const Declaration &declaration);
  void parseGlobal();
  void parseKernel();
  void parseRegisters();
  void parseStatement();
  void parseInstruction(std::string_view opcode, Instruction instruction);

  Module &module;
  Kernel *kernel = nullptr;
  std::vector<Scope> scopes{1};
  /// A kernel makes room for one of these when it first names it.
  std::map<std::string_view, Declaration> moduleShared;
  /// A label stands for itself, and a .branchtargets for its list.
  std::map<std::string_view, std::vector<std::string_view>> targetLists;
  std::map<std::string_view, uint32_t> labels;
  std::vector<std::pair<uint32_t, std::string_view>> branches;
};
} // namespace

/// Whether the text is one number.
static bool readNumber(std::string_view text, auto &value, auto... base) {
  const char *end = text.data() + text.size();
  return std::from_chars(end - text.size(), end, value, base...).ptr == end;
}

Operand Parser::parseLiteral() {
  bool negative = lexer.accept("-");
  std::string_view word = lexer.next(), digits = word;
  Operand operand;
  int base = word.starts_with('0') ? 8 : 10;
  if (word.size() > 2 && word[0] == '0' && std::isalpha(uint8_t(word[1]))) {
    int letter = std::tolower(word[1]);
    base = letter == 'b' ? 2 : 16;
    operand.type = letter == 'f' ? kF32 : letter == 'd' ? kF64 : kU64;
    digits.remove_prefix(2);
  }
  digits.remove_suffix(digits.ends_with('U'));
  if (!readNumber(digits, operand.value, base)) {
    double real = 0;
    if (!readNumber(word, real))
      fail(Status::InvalidPtx, "expected a number, but found '", word, "'");
    operand.type = kF64;
    operand.value = kF64.fromDouble(real);
  }
  if (negative)
    operand.value = operand.type.isFloat()
                        ? operand.value ^ operand.type.getSignBit()
                        : -operand.value;
  return operand;
}

Operand Parser::parseOperand() {
  Operand operand;
  if (lexer.accept("{")) {
    operand.kind = Operand::List;
    do
      operand.parts.push_back(parseOperand());
    while (lexer.accept(","));
    lexer.expect("}");
    return operand;
  }
  if (lexer.accept("[")) {
    operand.kind = Operand::Address;
    operand.parts.push_back(parseOperand());
    if (lexer.accept("+") || lexer.peek() == "-")
      operand.value = parseInteger();
    lexer.expect("]");
    return operand;
  }
  if (lexer.peek() == "-" ||
      (!lexer.peek().empty() && std::isdigit(uint8_t(lexer.peek()[0]))))
    return parseLiteral();

  bool negated = lexer.accept("!");
  std::string_view word = lexer.next();
  std::string name(word);
  operand.kind = Operand::Label;
  operand.label = word;
  if (moduleShared.contains(word) && !scopes[1].contains(name))
    placeShared(moduleShared[word]);
  for (const Scope &scope : scopes)
    if (auto found = scope.find(name); found != scope.end())
      operand = found->second;
  if (operand.kind == Operand::Label && isSpecialRegister(word)) {
    auto [entry, isNew] =
        kernel->specialRegisters.try_emplace(name, kernel->registerCount);
    kernel->registerCount += isNew;
    operand.kind = Operand::InRegister;
    operand.reg = entry->second;
  }
  operand.negated = negated;
  if (operand.kind == Operand::Literal && lexer.accept("+"))
    operand.value += parseInteger();
  if (!lexer.accept("|"))
    return operand;
  Operand pair;
  pair.kind = Operand::Pair;
  pair.parts = {operand, parseOperand()};
  return pair;
}

/// Such as `.align 16 .b8 tile[4096]`.
Declaration Parser::parseDeclaration() {
  Declaration declaration;
  bool isPointer = false;
  while (lexer.peek().starts_with('.')) {
    std::string_view word = lexer.next().substr(1);
    if (std::optional<Type> type = Type::parse(word)) {
      declaration.type = *type;
      declaration.size = type->getBytes();
    } else if (word == "align") {
      // After .ptr, this speaks of what the pointer points to.
      uint64_t alignment = parseInteger();
      declaration.alignment = isPointer ? declaration.alignment : alignment;
    } else if (word == "ptr") {
      isPointer = true;
    } else if (!isPointer) {
      fail(Status::InvalidPtx, "unknown attribute '.", word, "'");
    }
  }
  if (declaration.size == 0)
    fail(Status::InvalidPtx, "the declaration has no type");
  declaration.alignment = std::max(declaration.alignment, declaration.size);
  declaration.name = lexer.next();
  while (lexer.accept("[")) {
    declaration.size *= lexer.peek() == "]" ? 0 : parseInteger();
    lexer.expect("]");
  }
  return declaration;
}

void Parser::define(std::string_view name, uint64_t address) {
  scopes[kernel ? 1 : 0][std::string(name)].value = address;
}

/// With a gap, a variable gets the alignment that it asks for and no more.
void Parser::place(const Declaration &declaration,
                   std::vector<Variable> &variables, size_t start, size_t gap) {
  size_t alignment = declaration.alignment;
  size_t offset = variables.empty()
                      ? start
                      : variables.back().offset + variables.back().size + gap;
  offset = (offset + alignment - 1) / alignment * alignment;
  if (gap && offset % (2 * alignment) == 0)
    offset += alignment;
  variables.push_back({offset, declaration.size});
  define(declaration.name, offset);
}

void Parser::placeShared(const Declaration &declaration) {
  if (declaration.size == 0)
    return define(declaration.name, Kernel::kDynamicSharedStart);
  place(declaration, kernel->sharedVariables, Kernel::kSharedStart, 128);
  kernel->staticSharedBytes += declaration.size;
  if (kernel->staticSharedBytes > 48 << 10 ||
      kernel->sharedVariables.back().offset + declaration.size >=
          Kernel::kDynamicSharedStart)
    fail(Status::InvalidPtx, "static shared memory exceeds 49152 bytes");
}

void Parser::parseGlobal() {
  Declaration declaration = parseDeclaration();
  uint64_t address = module.heap.allocate(Memory::Global, declaration.size);
  module.globals[std::string(declaration.name)] = {address, declaration.size};
  define(declaration.name, address);
  Memory &memory = *module.heap.find(address).memory;
  std::fill_n(memory.getStates(), memory.size, Memory::Written);
  if (lexer.accept("=")) {
    bool isList = lexer.accept("{");
    size_t offset = 0, size = declaration.type.getBytes();
    do {
      Operand element = parseLiteral();
      if (element.type.isFloat() && declaration.type.isFloat() &&
          element.type != declaration.type)
        element.value =
            declaration.type.fromDouble(element.type.toDouble(element.value));
      if (offset + size > memory.size)
        fail(Status::InvalidPtx, "the initializer is too long");
      std::memcpy(memory.getData() + offset, &element.value, size);
      offset += size;
    } while (lexer.accept(","));
    if (isList)
      lexer.expect("}");
  }
  lexer.expect(";");
}

void Parser::parseRegisters() {
  std::string_view word = lexer.next();
  std::optional<Type> type = Type::parse(word.substr(1));
  if (!type)
    fail(Status::InvalidPtx, "unknown register type '", word, "'");
  auto add = [&](const std::string &name) {
    Operand &operand = scopes.back()[name];
    operand.kind = Operand::InRegister;
    operand.reg = kernel->registerCount++;
    operand.type = *type;
  };
  do {
    std::string_view name = lexer.next();
    if (!lexer.accept("<")) {
      add(std::string(name));
      continue;
    }
    for (uint64_t i = 0, count = parseInteger(); i < count; ++i)
      add(concat(name, i));
    lexer.expect(">");
  } while (lexer.accept(","));
  lexer.expect(";");
}

void Parser::parseInstruction(std::string_view opcode,
                              Instruction instruction) {
  std::vector<Operand> operands;
  instruction.line = line;
  instruction.text = opcode;
  if (opcode.starts_with("call"))
    fail(Status::InvalidPtx, "unknown instruction '", opcode, "'");
  if (lexer.peek() != ";")
    do
      operands.push_back(parseOperand());
    while (lexer.accept(","));
  std::string_view end = lexer.peek();
  lexer.expect(";");
  instruction.text.assign(opcode.begin(), end.begin());
  std::ranges::replace_if(
      instruction.text, [](char c) { return std::isspace(uint8_t(c)); }, ' ');

  Decoder decoder(*kernel, instruction, opcode, std::move(operands));
  decoder.decode();
  for (std::string_view label : decoder.labels)
    branches.emplace_back(kernel->instructions.size(), label);
  kernel->instructions.push_back(std::move(instruction));
}

void Parser::parseStatement() {
  line = lexer.getLine();
  if (lexer.peek() == ".loc")
    return lexer.skipLine();
  std::string_view word = lexer.next();
  if (word == "{") {
    scopes.emplace_back();
  } else if (word == "}") {
    scopes.pop_back();
  } else if (word == ".reg") {
    parseRegisters();
  } else if (word == ".pragma") {
    while (lexer.next() != ";") {
    }
  } else if (word == ".shared") {
    placeShared(parseDeclaration());
    lexer.expect(";");
  } else if (word == ".local") {
    place(parseDeclaration(), kernel->localVariables, 0, 16);
    lexer.expect(";");
  } else if (word == "@") {
    Instruction instruction;
    Operand guard = parseOperand();
    if (guard.type != kPredicate)
      fail(Status::InvalidPtx, "the guard is no predicate");
    instruction.guard = guard.reg;
    instruction.guardNegated = guard.negated;
    parseInstruction(lexer.next(), std::move(instruction));
  } else if (!lexer.accept(":")) {
    parseInstruction(word, {});
  } else if (lexer.accept(".branchtargets")) {
    do
      targetLists[word].push_back(lexer.next());
    while (lexer.accept(","));
    lexer.expect(";");
  } else {
    if (!labels.emplace(word, kernel->instructions.size()).second)
      fail(Status::InvalidPtx, "the label '", word, "' is defined twice");
    targetLists[word] = {word};
  }
}

void Parser::parseKernel() {
  std::string name(lexer.next());
  kernel = &module.kernels[name];
  kernel->name = name;
  scopes.emplace_back();
  if (lexer.accept("("))
    while (!lexer.accept(")")) {
      lexer.expect(".param");
      place(parseDeclaration(), kernel->parameters, 0, 0);
      if (kernel->parameters.back().offset + kernel->parameters.back().size >
          4096)
        fail(Status::InvalidPtx, "the parameters exceed 4096 bytes");
      lexer.accept(",");
    }
  while (!lexer.accept("{")) {
    std::string_view directive = lexer.next();
    Dim3 sizes{1, 1, 1};
    for (int axis = 0; axis == 0 || (axis < 3 && lexer.accept(",")); ++axis)
      sizes[axis] = parseInteger();
    if (directive == ".reqntid")
      kernel->requiredBlock = sizes;
    else if (directive == ".maxntid")
      kernel->largestBlock = sizes;
    else if (directive != ".minnctapersm" && directive != ".maxnreg")
      fail(Status::InvalidPtx, "unknown directive '", directive, "'");
  }
  while (scopes.size() > 1)
    parseStatement();

  Instruction &end = kernel->instructions.emplace_back();
  end.flow = Instruction::Exit;
  for (auto [at, list] : branches) {
    line = kernel->instructions[at].line;
    targetLists.try_emplace(list, 1, list);
    for (std::string_view label : targetLists[list]) {
      if (!labels.contains(label))
        fail(Status::InvalidPtx, "unknown label '", label, "'");
      kernel->instructions[at].targets.push_back(labels[label]);
    }
  }
  findJoins(kernel->instructions);
  kernel = nullptr;
  labels.clear();
  targetLists.clear();
  branches.clear();
}

void Parser::parseModule() {
  while (!lexer.peek().empty()) {
    line = lexer.getLine();
    if (lexer.peek() == ".version" || lexer.peek() == ".file") {
      lexer.skipLine();
      continue;
    }
    std::string_view word = lexer.next();
    if (word == ".target") {
      if (lexer.peek().starts_with("sm_"))
        readNumber(lexer.peek().substr(3), module.target);
      lexer.skipLine();
    } else if (word == ".address_size") {
      lexer.expect("64");
    } else if (word == ".section") {
      while (lexer.next() != "}") {
      }
    } else if (word == ".global" || word == ".const") {
      parseGlobal();
    } else if (word == ".shared") {
      Declaration declaration = parseDeclaration();
      moduleShared[declaration.name] = declaration;
      lexer.expect(";");
    } else if (word == ".entry") {
      parseKernel();
    } else if (word != ".visible" && word != ".extern" && word != ".weak") {
      fail(Status::InvalidPtx, "unknown directive '", word, "'");
    }
  }
  if (module.target == 0)
    fail(Status::InvalidPtx, "the module has no .target");
}

Module::~Module() {
  for (const auto &[name, variable] : globals)
    heap.free(Memory::Global, variable.offset);
}

std::unique_ptr<Module> parseModule(std::string_view text, Heap &heap) {
  auto module = std::make_unique<Module>(heap);
  Parser parser(text, *module);
  try {
    parser.parseModule();
  } catch (const Fault &fault) {
    fail(fault.status, "line ", parser.line, ": ", fault.message);
  }
  return module;
}

} // namespace ptxsim
