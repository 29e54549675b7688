// The signatures come from the constants that calls are checked against, so a
// header cannot disagree with its library.

#include "Interface.h"

#include "Names.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Formats/TypeName.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::aot;
using llvm::Constant;

constexpr StringRef kShapesSuffix = "_result_shapes",
                    kWorkspaceSuffix = "_workspace_size";

//===----------------------------------------------------------------------===//
// Reading the table
//===----------------------------------------------------------------------===//

static int64_t readInteger(Constant *record, unsigned field) {
  return cast<llvm::ConstantInt>(record->getAggregateElement(field))
      ->getSExtValue();
}

static std::string readString(Constant *record, unsigned field) {
  StringRef text;
  llvm::getConstantStringInfo(record->getAggregateElement(field), text);
  return text.str();
}

/// The elements of the array that a field points to.
static SmallVector<Constant *> readArray(Constant *record, unsigned field) {
  SmallVector<Constant *> elements;
  if (auto *array =
          dyn_cast<llvm::GlobalVariable>(record->getAggregateElement(field)))
    for (unsigned i = 0; i < array->getValueType()->getArrayNumElements(); ++i)
      elements.push_back(array->getInitializer()->getAggregateElement(i));
  return elements;
}

SmallVector<Constant *> aot::getKernelRecords(llvm::GlobalVariable &table) {
  constexpr unsigned kKernels = 2, kPublicPart = 0;
  return llvm::map_to_vector(readArray(table.getInitializer(), kKernels),
                             [&](Constant *address) {
                               return cast<llvm::GlobalVariable>(address)
                                   ->getInitializer()
                                   ->getAggregateElement(kPublicPart);
                             });
}

/// Groups specs as `mp_rt_dispatch_named` does. `types` are those of the IR.
static std::vector<Operand> readOperands(ArrayRef<Constant *> specs,
                                         TypeRange types) {
  enum Field : unsigned { kName, kShape, kRank, kType, kLayout, kPart, kFlags };
  std::vector<Operand> operands;
  for (Constant *spec : specs) {
    if (readInteger(spec, kPart) > 0 && !operands.empty() &&
        operands.back().kind == Operand::Kind::Packed)
      continue;
    Operand &operand = operands.emplace_back();
    int64_t flags = readInteger(spec, kFlags);
    operand.kind = !spec->getAggregateElement(kLayout)->isNullValue()
                       ? Operand::Kind::Packed
                   : flags & MP_SPEC_SCALAR ? Operand::Kind::Scalar
                   : flags & MP_SPEC_STATE  ? Operand::Kind::State
                                            : Operand::Kind::Tensor;
    operand.name = readString(spec, kName);
    operand.layout = readString(spec, kLayout);
    Constant *dtype = spec->getAggregateElement(kType);
    operand.dtype = {static_cast<uint8_t>(readInteger(dtype, 0)),
                     static_cast<uint8_t>(readInteger(dtype, 1)), 1};
    for (Constant *size : readArray(spec, kShape))
      operand.shape.push_back(cast<llvm::ConstantInt>(size)->getSExtValue());
  }
  // IR that was lowered before it came here has parts in place of the type.
  if (operands.size() == types.size())
    for (auto [operand, type] : llvm::zip_equal(operands, types))
      if (isa<PackedType>(type))
        llvm::raw_string_ostream(operand.packedType) << type;
  return operands;
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

static void nameOperands(Kernel &kernel) {
  Scope scope;
  scope.reserve("context");
  scope.reserve("bytes");
  auto name = [&](std::vector<Operand> &operands, const std::string &fallback,
                  bool isNumbered, ArrayRef<StringRef> suffixes) {
    for (auto [i, operand] : llvm::enumerate(operands)) {
      // In lower case, no name meets a macro of the program.
      std::string wanted = StringRef(sanitize(operand.name)).lower();
      if (wanted.empty() || llvm::isDigit(wanted[0]))
        wanted = fallback + (isNumbered ? std::to_string(i) : "");
      operand.identifier = scope.claim(wanted, suffixes);
    }
  };
  name(kernel.arguments, "arg", /*isNumbered=*/true, {});
  name(kernel.results, "result", kernel.results.size() > 1, {"_shape"});
}

static void nameKernels(Interface &interface) {
  Scope scope;
  scope.reserve(interface.getTableSymbol());
  scope.reserve(interface.getTargetSymbol());
  scope.reserve(interface.getContractsSymbol());
  // Names that need no change have the first choice.
  for (bool isIntact : {true, false})
    for (Kernel &kernel : interface.kernels) {
      std::string name = sanitize(kernel.name);
      if ((name == kernel.name) == isIntact)
        kernel.symbol = scope.claim(
            interface.prefix + "_" + (name.empty() ? "kernel" : name),
            {kShapesSuffix, kWorkspaceSuffix, "_kernel"});
    }
}

Interface Interface::read(llvm::GlobalVariable &table, ModuleOp source,
                          StringRef prefix) {
  Interface interface{prefix.str(), {}};
  SymbolTable symbols(source);
  for (Constant *record : getKernelRecords(table)) {
    Kernel &kernel = interface.kernels.emplace_back();
    kernel.name = readString(record, kKernelName);
    auto function = symbols.lookup<func::FuncOp>(kernel.name);
    FunctionType type = function
                            ? function.getFunctionType()
                            : FunctionType::get(source.getContext(), {}, {});
    kernel.arguments =
        readOperands(readArray(record, kArgSpecs), type.getInputs());
    kernel.results =
        readOperands(readArray(record, kResultSpecs), type.getResults());
    nameOperands(kernel);
  }
  nameKernels(interface);
  return interface;
}

std::vector<std::string> Interface::getSymbols() const {
  std::vector<std::string> symbols = {getTableSymbol(), getTargetSymbol(),
                                      getContractsSymbol()};
  for (const Kernel &kernel : kernels) {
    for (MpEntry entry : kEntries)
      symbols.push_back(kernel.getSymbol(entry));
    symbols.push_back(kernel.getRecordSymbol());
  }
  return symbols;
}

std::string Interface::getUniqueName(StringRef symbol) const {
  return llvm::formatv("{0}_{1:x-16}", symbol, digest);
}

std::string Kernel::getSymbol(MpEntry entry) const {
  if (entry == MpEntry::Call)
    return symbol;
  return symbol +
         (entry == MpEntry::ResultShapes ? kShapesSuffix : kWorkspaceSuffix)
             .str();
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

std::string Operand::getElementTypeName() const {
  return ::mp::runtime::TypeName(dtype).get();
}

/// C lacks the narrow floats, so they cross as their bits, in a byte at least.
static std::string getScalarType(MpDataType dtype) {
  if (dtype.code == MP_TYPE_BOOL)
    return "bool";
  if (dtype.code == MP_TYPE_FLOAT && dtype.bits >= 32)
    return dtype.bits == 32 ? "float" : "double";
  return llvm::formatv("{0}int{1}_t", dtype.code == MP_TYPE_INT ? "" : "u",
                       std::max<int>(dtype.bits, 8));
}

static Parameter declare(const Operand &operand, bool isResult) {
  const std::string &name = operand.identifier;
  if (operand.kind == Operand::Kind::Packed)
    return {(isResult ? "MpPackedWeights *" : "const MpPackedWeights *") + name,
            {}};
  if (operand.kind != Operand::Kind::Scalar)
    return {"const MpTensor *" + name, {}};
  if (isResult)
    return {getScalarType(operand.dtype) + " *" + name, {}};
  return {getScalarType(operand.dtype) + " " + name, operand.dtype};
}

SmallVector<Parameter> Kernel::getParameters(MpEntry entry) const {
  SmallVector<Parameter> parameters;
  for (const Operand &argument : arguments)
    parameters.push_back(declare(argument, /*isResult=*/false));
  if (entry == MpEntry::WorkspaceSize)
    parameters.push_back({"size_t *bytes", {}});
  for (const Operand &result : results)
    if (entry == MpEntry::Call)
      parameters.push_back(declare(result, /*isResult=*/true));
    else if (entry == MpEntry::ResultShapes &&
             result.kind != Operand::Kind::Packed && !result.shape.empty())
      parameters.push_back(
          {llvm::formatv("int64_t {0}_shape[{1}]", result.identifier,
                         result.shape.size()),
           {}});
  return parameters;
}
