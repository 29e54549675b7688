// The mp-outline-nvvm-kernels pass. Upstream's outlining makes a module for
// each launch, and leaves `gpu` ops whose lowering also turns math into calls
// of libdevice.

#include "mp/Codegen/NVVM/Passes.h"

#include "../Utils/Dialects.h"
#include "mp/Codegen/Utils/Captures.h"
#include "mp/Codegen/Utils/Storage.h"
#include "mp/Support/Bits.h"

#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::mp {
#define GEN_PASS_DEF_OUTLINENVVMKERNELSPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// A name that PTX takes, whatever the user's function is called.
static std::string getKernelName(gpu::LaunchOp launch) {
  constexpr size_t kMaxLength = 64;
  std::string name = "mp_";
  for (char c :
       launch->getParentOfType<func::FuncOp>().getName().take_front(kMaxLength))
    name += llvm::isAlnum(c) ? c : '_';
  return name + "_" + launch.getFunction().value_or("kernel").str();
}

static void replacePositions(Emitter &e, gpu::LaunchOp launch) {
  std::array<Value, 4> positions = {
      launch.getBlockIds().x, launch.getGridSize().x, launch.getThreadIds().x,
      launch.getBlockSize().x};
  for (auto [position, special] : llvm::zip_equal(positions, readPosition(e)))
    position.replaceAllUsesWith(
        arith::IndexCastUIOp::create(e, e.getIndexType(), special));
}

/// A parameter in PTX has 8, 16, 32 or 64 bits. LLVM widens only an i1 itself.
static void widenOddScalars(gpu::LaunchOp launch) {
  for (Value value : Captures(launch.getBody()).getPassed()) {
    Type type = value.getType();
    if (!type.isIntOrFloat() || type.isInteger(1) || type.isF80() ||
        type.getIntOrFloatBitWidth() == 8 * getByteSize(type))
      continue;
    Emitter e(launch);
    Bits wide = Bits(e, value).zeroExtend(8 * getByteSize(type));
    e.setInsertionPointToStart(&launch.getBody().front());
    replaceAllUsesInRegionWith(value, fromStorage(e, wide, type),
                               launch.getBody());
  }
}

static void outline(gpu::LaunchOp launch, SymbolTable &device,
                    LLVM::GlobalOp shared) {
  widenOddScalars(launch);
  Region &region = launch.getBody();
  Captures captures(region);
  SmallVector<Value> arguments = captures.getPassed();

  Emitter e(launch);
  auto kernel = func::FuncOp::create(
      e.getLoc(), getKernelName(launch),
      e.getFunctionType(ValueRange(arguments).getTypes(), {}));
  kernel->setDiscardableAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                             e.getUnitAttr());
  auto reference =
      SymbolRefAttr::get(SymbolTable::getSymbolName(device.getOp()),
                         FlatSymbolRefAttr::get(device.insert(kernel)));
  gpu::LaunchFuncOp::create(e, reference, launch.getGridSizeOperandValues(),
                            launch.getBlockSizeOperandValues(),
                            launch.getDynamicSharedMemorySize(), arguments);

  Block *body = kernel.addEntryBlock();
  e.setInsertionPointToEnd(body);
  captures.replace(e, [&](int64_t i, Type) { return body->getArgument(i); });
  replacePositions(e, launch);
  Value memory = LLVM::AddressOfOp::create(e, shared);
  SmallVector<gpu::DynamicSharedMemoryOp> requests;
  region.walk([&](gpu::DynamicSharedMemoryOp op) { requests.push_back(op); });
  for (Operation *request : requests) {
    for (Operation *cast : llvm::make_early_inc_range(request->getUsers()))
      replaceOp(cast, memory);
    request->erase();
  }
  e.inlineBody(region.front());
  func::ReturnOp::create(e);
  launch.erase();
}

namespace {
struct OutlineNVVMKernelsPass
    : Launching<mp::impl::OutlineNVVMKernelsPassBase<OutlineNVVMKernelsPass>> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<gpu::LaunchOp> launches;
    module.walk([&](gpu::LaunchOp launch) { launches.push_back(launch); });

    Emitter e(module.getLoc(), &getContext());
    auto device = gpu::GPUModuleOp::create(e, "device");
    SymbolTable(module).insert(device);
    module->setDiscardableAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                               e.getUnitAttr());
    // An array without a size is the shared memory that a launch asks for.
    e.setInsertionPointToEnd(device.getBody());
    auto shared = LLVM::GlobalOp::create(
        e, LLVM::LLVMArrayType::get(e.getI8Type(), 0), /*isConstant=*/false,
        LLVM::Linkage::External, "shared_memory", Attribute(),
        /*alignment=*/128, kSharedSpace);
    SymbolTable symbols(device);
    for (gpu::LaunchOp launch : launches)
      outline(launch, symbols, shared);
  }
};
} // namespace
