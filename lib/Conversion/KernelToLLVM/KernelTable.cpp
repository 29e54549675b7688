#include "KernelTable.h"

#include "mp/Codegen/Utils/Storage.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Emits an `MpTensorSpec`.
static Value buildSpec(Emitter &e, LLVMSymbols &symbols, Type type,
                       DictionaryAttr attributes, bool isCuda) {
  auto text = [&](StringRef key) {
    auto value = attributes ? attributes.getAs<StringAttr>(key) : nullptr;
    return value ? symbols.addressOfString(e, value) : buildNull(e);
  };
  auto part = attributes ? attributes.getAs<IntegerAttr>(kPartAttr) : nullptr;
  auto array = dyn_cast<ShapedType>(type);
  SmallVector<int64_t> shape(array ? array.getShape() : ArrayRef<int64_t>());
  llvm::replace(shape, ShapedType::kDynamic, int64_t{MP_DYNAMIC});
  MpDataType dtype =
      getAbiType(getElementTypeOrSelf(type)).value_or(MpDataType());
  if (getBoundaryType(type, attributes) != type)
    dtype.code = MP_TYPE_UINT;
  bool staysOnHost = attributes && attributes.contains(kHostAttr);
  int64_t flags = (array ? 0 : MP_SPEC_SCALAR) |
                  (isa<MemRefType>(type) ? MP_SPEC_STATE : 0) |
                  (array && isCuda && !staysOnHost ? MP_SPEC_CUDA : 0);
  return buildStruct(
      e, {text(kNameAttr), symbols.addressOfIntegers(e, shape),
          buildInteger(e, 32, std::ssize(shape)),
          buildStruct(e, {buildInteger(e, 8, dtype.code),
                          buildInteger(e, 8, dtype.bits),
                          buildInteger(e, 16, dtype.lanes)}),
          text(kLayoutAttr),
          buildInteger(e, 32, part ? part.getValue().getSExtValue() : 0),
          buildInteger(e, 32, flags)});
}

LLVM::GlobalOp mp::addKernelRecord(LLVMSymbols &symbols, func::FuncOp kernel,
                                   LLVM::LLVMFuncOp plan, LLVM::LLVMFuncOp run,
                                   LLVM::GlobalOp deviceCode) {
  Emitter e(kernel.getLoc(), kernel.getContext());
  StringRef name = kernel.getName();
  Type pointer = LLVM::LLVMPointerType::get(e.getContext());
  const std::array<StringRef, 3> entryNames = {"call", "result_shapes",
                                               "workspace_size"};
  auto entries = llvm::map_to_vector(entryNames, [&](StringRef entry) {
    return symbols.addFunction(e.getLoc(), name + "." + entry, e.getI32Type(),
                               {pointer, pointer, pointer});
  });

  FunctionType type = getKernelType(kernel);
  unsigned numArgs = type.getNumInputs(), numResults = type.getNumResults();
  auto buildRecord = [&](Emitter &in) {
    auto specs = [&](TypeRange types, unsigned first) {
      return symbols.addressOfArray(
          in, name + ".specs", types.size(), [&](Emitter &inside, size_t i) {
            return buildSpec(inside, symbols, types[i],
                             kernel.getArgAttrDict(first + i),
                             deviceCode != nullptr);
          });
    };
    auto address = [&](LLVM::LLVMFuncOp function) -> Value {
      return LLVM::AddressOfOp::create(in, function);
    };
    Value publicPart = buildStruct(
        in, {symbols.addressOfString(in, name), buildInteger(in, 32, numArgs),
             buildInteger(in, 32, numResults), specs(type.getInputs(), 0),
             specs(type.getResults(), numArgs), address(entries[0]),
             address(entries[1]), address(entries[2])});
    return buildStruct(
        in,
        {publicPart, address(plan), address(run),
         buildInteger(in, 64, kernel.getNumArguments() - numArgs - numResults),
         deviceCode ? LLVM::AddressOfOp::create(in, deviceCode) : buildNull(in),
         buildInteger(in, 64, kernel->hasAttr(kOnlyWritesResultsAttr))});
  };
  LLVM::GlobalOp record = symbols.addConstant(name + ".kernel", buildRecord);

  for (auto [entry, entryName] : llvm::zip_equal(entries, entryNames)) {
    e.setInsertionPointToEnd(&entry.front());
    StringRef prefix =
        deviceCode && entryName == "call" ? "mp_rt_cuda_" : "mp_rt_";
    SmallVector<Value> arguments = {LLVM::AddressOfOp::create(e, record)};
    llvm::append_range(arguments, entry.getArguments());
    LLVM::ReturnOp::create(e, symbols.callRuntime(e, (prefix + entryName).str(),
                                                  e.getI32Type(), arguments));
  }
  return record;
}

LogicalResult mp::addKernelTable(LLVMSymbols &symbols,
                                 ArrayRef<LLVM::GlobalOp> records) {
  constexpr StringLiteral kName = "mp_kernels";
  LLVM::GlobalOp table = symbols.addConstant(kName, [&](Emitter &e) {
    Value kernels = symbols.addressOfArray(
        e, "mp.kernels", records.size(), [&](Emitter &inside, size_t i) {
          return LLVM::AddressOfOp::create(inside, records[i]);
        });
    return buildStruct(e, {buildInteger(e, 32, MP_ABI_VERSION),
                           buildInteger(e, 32, std::ssize(records)), kernels});
  });
  table.setLinkage(LLVM::Linkage::External);
  if (table.getName() != kName)
    return emitError(table.getLoc())
           << "the name '" << kName << "' is reserved: rename that symbol";
  return success();
}
