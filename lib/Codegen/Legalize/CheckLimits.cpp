// The mp-check-limits pass.

#include "mp/Codegen/Passes.h"

#include "mp/Dialect/MP/IR/Constants.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::mp {
#define GEN_PASS_DEF_CHECKLIMITSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

constexpr int64_t kMaxRank = 32;
constexpr uint64_t kMaxOps = 200'000;
/// LLVM takes vectors and integers apart, in time that grows with their size.
constexpr uint64_t kMaxVectorElements = 4096;
constexpr unsigned kMaxIntegerBits = 256;
/// A call keeps their descriptors on the stack.
constexpr unsigned kMaxParameters = 4096;

static LogicalResult checkType(Location location, Type type) {
  if (auto integer = dyn_cast<IntegerType>(type);
      integer && integer.getWidth() > kMaxIntegerBits)
    return emitError(location) << type << " has more than the limit of "
                               << kMaxIntegerBits << " bits";
  auto packed = dyn_cast<PackedType>(type);
  ShapedType shaped =
      packed ? packed.getPanelsType() : dyn_cast<ShapedType>(type);
  if (!shaped || !shaped.hasRank())
    return success();
  if (shaped.getRank() > kMaxRank)
    return emitError(location)
           << "a tensor has rank " << shaped.getRank() << ", but the limit is "
           << kMaxRank << ": merge some dimensions";
  if (countBytes(shaped) > INT64_MAX)
    return emitError(location)
           << type << " is too large to address: the limit is 2^63 - 1 bytes";
  if (isa<VectorType>(type) &&
      multiplySizes(shaped.getShape()) > kMaxVectorElements)
    return emitError(location)
           << type << " has more than the limit of " << kMaxVectorElements
           << " elements: use a tensor";
  return checkType(location, shaped.getElementType());
}

static LogicalResult checkTypes(Operation *op) {
  SmallVector<Type> types(op->getResultTypes());
  for (Region &region : op->getRegions())
    llvm::append_range(types, region.getArgumentTypes());
  return success(llvm::all_of(types, [&](Type type) {
    return succeeded(checkType(op->getLoc(), type));
  }));
}

static uint64_t countConstantBytes(Operation *op) {
  uint64_t total = 0;
  for (NamedAttribute attribute : op->getAttrs())
    if (auto elements = dyn_cast<ElementsAttr>(attribute.getValue());
        elements && !llvm::is_contained(elements.getShapedType().getShape(), 0))
      total = llvm::SaturatingAdd(total, countBytes(elements.getShapedType()));
  return total;
}

namespace {
/// Measures what inlining would make of each function.
class InlinedSizes {
public:
  struct Size {
    uint64_t ops = 0;
    int64_t callDepth = 0;
  };

  explicit InlinedSizes(ModuleOp module) : symbols(module) {}

  /// Does not follow calls past the limit, which bounds its own stack.
  Size get(func::FuncOp function, int64_t numCallers = 0) {
    if (numCallers > kMaxCallDepth)
      return {};
    // A recursive call counts for nothing here, and is refused later.
    if (auto [known, isNew] = sizes.try_emplace(function); !isNew)
      return known->second;
    Size size;
    function.walk([&](Operation *op) {
      auto call = dyn_cast<func::CallOp>(op);
      auto callee =
          call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
      Size own = callee ? get(callee, numCallers + 1) : Size{1, -1};
      size = {llvm::SaturatingAdd(size.ops, own.ops),
              std::max(size.callDepth, own.callDepth + 1)};
    });
    return sizes[function] = size;
  }

private:
  SymbolTable symbols;
  DenseMap<Operation *, Size> sizes;
};
} // namespace

static LogicalResult checkFunction(func::FuncOp function, InlinedSizes &sizes) {
  InlinedSizes::Size size = sizes.get(function);
  if (size.callDepth > kMaxCallDepth)
    return emitError(function.getLoc())
           << "the calls of '" << function.getName()
           << "' nest deeper than the limit of " << kMaxCallDepth;
  if (size.ops > kMaxOps)
    return emitError(function.getLoc())
           << "with its calls inlined, '" << function.getName()
           << "' has more than the limit of " << kMaxOps
           << " ops: use a loop, or several kernels";
  if (function.getNumArguments() + function.getNumResults() > kMaxParameters)
    return emitError(function.getLoc())
           << "'" << function.getName() << "' has more than the limit of "
           << kMaxParameters << " arguments and results";
  return success();
}

namespace {
struct CheckLimitsPass : mp::impl::CheckLimitsPassBase<CheckLimitsPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    InlinedSizes sizes(getOperation());
    uint64_t bytes = 0;
    auto check = [&](Operation *op) -> WalkResult {
      bytes = llvm::SaturatingAdd(bytes, countConstantBytes(op));
      if (bytes > kMaxConstantBytes)
        return refuseConstants(op);
      if (auto function = dyn_cast<func::FuncOp>(op);
          function && failed(checkFunction(function, sizes)))
        return failure();
      return checkTypes(op);
    };
    if (getOperation().walk(check).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
