#include "DeviceCode.h"

#include "mp/Codegen/Utils/Storage.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Support/Walk.h"

#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;

/// The record takes the addresses of these, so they cannot wait for the rest.
static void convertGlobals(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  // One that fails to convert stays, and mp-check-lowered refuses it.
  (void)applyPartialConversion(
      llvm::to_vector_of<Operation *>(module.getOps<memref::GlobalOp>()),
      LLVMConversionTarget(*context), std::move(patterns));
}

DeviceCode::DeviceCode(LLVMSymbols &symbols, ModuleOp module,
                       ArrayRef<func::FuncOp> functions) {
  auto binaries = module.getOps<gpu::BinaryOp>();
  if (binaries.empty())
    return;
  gpu::BinaryOp binary = *binaries.begin();
  for (func::FuncOp function : functions) {
    function.walk([&](gpu::LaunchFuncOp launch) {
      sharedBytes[launch.getKernelName()] =
          *getConstantIntValue(launch.getDynamicSharedMemorySize());
    });
    function.walk([&](memref::GetGlobalOp constant) {
      MemRefType type = constant.getType();
      constantBytes[constant.getNameAttr().getAttr()] =
          type.getNumElements() * getByteSize(type.getElementType());
    });
  }
  convertGlobals(module);

  auto objects =
      llvm::to_vector(binary.getObjects().getAsRange<gpu::ObjectAttr>());
  auto chip = binary->getAttrOfType<IntegerAttr>(kCapabilityAttr);
  int64_t capability = chip ? chip.getValue().getSExtValue() : 0;
  Type pointer = LLVM::LLVMPointerType::get(module.getContext());
  LLVM::GlobalOp loaded = symbols.addConstant("mp.loaded", buildNull);
  loaded.setConstant(false);

  record = symbols.addConstant("mp.device", [&](Emitter &e) {
    auto image = [&](gpu::CompilationTarget format) -> Value {
      for (gpu::ObjectAttr object : objects) {
        if (object.getFormat() != format)
          continue;
        LLVM::GlobalOp global = symbols.addString(object.getObject());
        // The driver reads a cubin's headers in place.
        global.setAlignment(16);
        if (format == gpu::CompilationTarget::Assembly)
          global->setDiscardableAttr(kPtxAttr, e.getUnitAttr());
        return LLVM::AddressOfOp::create(e, global);
      }
      return buildNull(e);
    };
    Value names = symbols.addressOfArray(
        e, "mp.functions", sharedBytes.size(), [&](Emitter &in, size_t i) {
          auto [name, bytes] = sharedBytes.begin()[i];
          return buildStruct(in, {symbols.addressOfString(in, name),
                                  buildInteger(in, 64, bytes)});
        });
    Value constants = symbols.addressOfArray(
        e, "mp.constants", constantBytes.size(), [&](Emitter &in, size_t i) {
          auto [name, bytes] = constantBytes.begin()[i];
          return buildStruct(
              in, {LLVM::AddressOfOp::create(in, pointer, name.getValue()),
                   buildInteger(in, 64, bytes)});
        });
    return buildStruct(e, {image(gpu::CompilationTarget::Assembly),
                           image(gpu::CompilationTarget::Binary),
                           buildInteger(e, 64, capability),
                           buildInteger(e, 64, std::ssize(sharedBytes)), names,
                           buildInteger(e, 64, std::ssize(constantBytes)),
                           constants, LLVM::AddressOfOp::create(e, loaded)});
  });
  binary.erase();
  module->removeDiscardableAttr(gpu::GPUDialect::getContainerModuleAttrName());
}

/// Of contiguous buffers of rank 1. The host receives on its stack.
static Value lowerCopy(EntryBuilder &b, gpu::MemcpyOp copy) {
  Emitter &e = b.e;
  bool toHost = copy.getDst().getDefiningOp<memref::AllocaOp>();
  Index bytes = e.dim(copy.getDst(), 0) *
                getByteSize(copy.getDst().getType().getElementType());
  return b.callRuntime(toHost ? "mp_rt_cuda_read" : "mp_rt_cuda_write",
                       e.getI32Type(),
                       {b.getData(copy.getDst()), b.getData(copy.getSrc()),
                        e.convertInteger(bytes, e.getI64Type())});
}

static Value lowerLaunch(EntryBuilder &b, int64_t function,
                         gpu::LaunchFuncOp launch) {
  Emitter &e = b.e;
  SmallVector<Value> parameters;
  for (Value operand : launch.getKernelOperands()) {
    if (auto type = dyn_cast<MemRefType>(operand.getType()))
      MemRefDescriptor::unpack(e, e.getLoc(), b.toLLVM(operand), type,
                               parameters);
    else
      parameters.push_back(b.toLLVM(operand));
  }
  for (Value &parameter : parameters)
    parameter = b.spill(parameter);
  return b.callRuntime(
      "mp_rt_cuda_launch", e.getI32Type(),
      {e.intConstant(b.i64, function), b.toLLVM(launch.getGridSizeX()),
       b.toLLVM(launch.getBlockSizeX()), b.spill(buildStruct(e, parameters))});
}

static void returnOnFailure(EntryBuilder &b, Value status) {
  Value isOk = b.e.compare(arith::CmpIPredicate::eq, status,
                           b.e.intConstant(status.getType(), MP_OK));
  b.returnUnless(isOk, [&] { return status; });
}

void DeviceCode::lowerCalls(EntryBuilder &b) const {
  Emitter &e = b.e;
  auto needsRuntime =
      llvm::IsaPred<gpu::LaunchFuncOp, gpu::MemcpyOp, memref::GetGlobalOp>;
  for (Operation *op : collect(b.entry, needsRuntime)) {
    e.setInsertionPoint(op);
    e.setLoc(op->getLoc());
    if (auto constant = dyn_cast<memref::GetGlobalOp>(op)) {
      int64_t number = getConstant(constant.getNameAttr().getAttr());
      Value data = b.callRuntime("mp_rt_cuda_constant", b.pointer,
                                 e.intConstant(b.i64, number));
      // Upstream calls the strides of an array without elements dynamic.
      auto anyStride = [&](ViewField, int64_t) {
        return e.intConstant(b.i64, 0);
      };
      constant.replaceAllUsesWith(
          b.buildMemRef(constant.getType(), data, anyStride));
    } else if (auto copy = dyn_cast<gpu::MemcpyOp>(op)) {
      returnOnFailure(b, lowerCopy(b, copy));
    } else {
      auto launch = cast<gpu::LaunchFuncOp>(op);
      returnOnFailure(
          b, lowerLaunch(b, getFunction(launch.getKernelName()), launch));
    }
    op->erase();
  }
}
