// The mp-make-kernels pass.

#include "mp/Codegen/Passes.h"

#include "DenseArguments.h"
#include "mp/Codegen/Utils/Storage.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_MAKEKERNELSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Whether state of `type` can be any descriptor, or any dense one.
static bool hasStateLayout(MemRefType type) {
  if (type.getMemorySpace())
    return false;
  if (type.getLayout().isIdentity())
    return true;
  auto layout = dyn_cast<StridedLayoutAttr>(type.getLayout());
  return layout && type.isLastDimUnitStride() &&
         (layout.getOffset() == 0 ||
          ShapedType::isDynamic(layout.getOffset())) &&
         (type.getRank() == 0 ||
          llvm::all_of(layout.getStrides().drop_back(), ShapedType::isDynamic));
}

static LogicalResult checkTypes(func::FuncOp function, bool ofResults) {
  TypeRange types =
      ofResults ? function.getResultTypes() : function.getArgumentTypes();
  for (auto [i, type] : llvm::enumerate(types)) {
    auto refuse = [&] {
      return emitError(function.getLoc())
             << (ofResults ? "result " : "argument ") << i << " of '"
             << function.getName() << "' has type " << type << ", but ";
    };
    auto tensor = dyn_cast<RankedTensorType>(type);
    auto state = dyn_cast<MemRefType>(type);
    if (state && ofResults)
      return refuse() << "only an argument can be a memref";
    if (state && !hasStateLayout(state))
      return refuse() << "state must be dense, or have the strides "
                         "[?, ..., ?, 1], in the default memory space";
    bool isArray = state || (tensor && !tensor.getEncoding());
    if (isa<ComplexType>(getElementTypeOrSelf(type)))
      return refuse() << "a kernel takes no complex numbers: pass their real "
                         "and imaginary parts";
    if (!getAbiType(isArray ? getElementTypeOrSelf(type) : type))
      return refuse() << "a kernel takes scalars and ranked tensors of floats "
                         "from fp4 to f64, integers of 1, 2, 4, 8, 16, 32 or "
                         "64 bits, and index";
    DictionaryAttr attributes =
        ofResults ? function.getResultAttrDict(i) : function.getArgAttrDict(i);
    if (attributes && attributes.contains(kUnsignedAttr) &&
        getBoundaryType(type, attributes) == type)
      return refuse() << "only integers of 2 bits or more can be '"
                      << kUnsignedAttr << "'";
  }
  return success();
}

/// The memref that a descriptor of `type` is: outer strides are dynamic.
static MemRefType getBufferType(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped || shaped.getRank() == 0)
    return MemRefType::get({}, getElementTypeOrSelf(type));
  SmallVector<int64_t> strides(shaped.getRank(), ShapedType::kDynamic);
  strides.back() = 1;
  return MemRefType::get(shaped.getShape(), shaped.getElementType(),
                         StridedLayoutAttr::get(type.getContext(), 0, strides));
}

/// Gives `argument` the type of a descriptor, and its uses the declared one.
static void adoptState(Emitter &e, BlockArgument argument) {
  auto declared = cast<MemRefType>(argument.getType());
  argument.setType(getBufferType(declared));
  auto state = memref::CastOp::create(e, declared, argument);
  argument.replaceAllUsesExcept(state, state);
  if (!declared.getLayout().isIdentity() || declared.getRank() < 2)
    return;
  e.guard(isDense(e, argument),
          describeArgument(argument).value_or("state") +
              " must be row-major without gaps, as its type says");
}

static LogicalResult makeKernel(func::FuncOp function) {
  FunctionType original = function.getFunctionType();
  if (failed(checkTypes(function, /*ofResults=*/false)) ||
      failed(checkTypes(function, /*ofResults=*/true)))
    return failure();
  // Callers find a kernel by a C string, which would end there.
  if (function.getName().contains('\0'))
    return emitError(function.getLoc(),
                     "the name of a kernel cannot hold a null byte");
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc())
           << "'" << function.getName()
           << "' has several blocks: write its control flow with scf";

  Block &body = function.front();
  Emitter e(function.getLoc(), function.getContext());
  e.setInsertionPointToStart(&body);
  for (BlockArgument argument : body.getArguments()) {
    if (isa<MemRefType>(argument.getType()))
      adoptState(e, argument);
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type)
      continue;
    argument.setType(getBufferType(type));
    // Tensors may alias each other, but as none is written that is harmless.
    auto tensor = bufferization::ToTensorOp::create(
        e, type, argument, /*restrict=*/true, /*writeable=*/false);
    argument.replaceAllUsesExcept(tensor, tensor);
  }

  Operation *terminator = body.getTerminator();
  e.setInsertionPoint(terminator);
  e.setLoc(terminator->getLoc());
  SmallVector<Value> sizes;
  for (Value result : terminator->getOperands()) {
    Value buffer =
        body.addArgument(getBufferType(result.getType()), e.getLoc());
    if (!isa<RankedTensorType>(result.getType())) {
      e.store(result, buffer, {});
      continue;
    }
    sizes.append(toValues(e.dims(result)));
    bufferization::MaterializeInDestinationOp::create(
        e, TypeRange(), result, buffer, /*restrict=*/true, /*writable=*/true);
  }
  terminator->setOperands(sizes);

  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  function.getAllResultAttrs(attributes);
  function.removeResAttrsAttr();
  function.setFunctionType(
      e.getFunctionType(body.getArgumentTypes(), ValueRange(sizes).getTypes()));
  function.setAllArgAttrs(attributes);
  function->setDiscardableAttr(kKernelAttr, TypeAttr::get(original));
  return success();
}

static WalkResult checkOp(Operation *op) {
  if (getKernelType(op))
    return emitError(op->getLoc(), "this function is a kernel already: run "
                                   "mp-make-kernels only once");
  if (isa<func::ConstantOp>(op))
    return emitError(
        op->getLoc(),
        "a kernel cannot use a function as a value: call it directly");
  if (auto call = dyn_cast<func::CallOp>(op))
    return emitError(call.getLoc())
           << "cannot inline the call to '" << call.getCallee()
           << "': a kernel may only call functions that have a body and do not "
              "recurse, and no call may say 'no_inline'";
  return success();
}

namespace {
struct MakeKernelsPass : mp::impl::MakeKernelsPassBase<MakeKernelsPass> {
  void runOnOperation() override {
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (func::FuncOp function : functions)
      if (function.isPublic() && (function.walk(checkOp).wasInterrupted() ||
                                  failed(makeKernel(function))))
        return signalPassFailure();
    for (func::FuncOp function : functions)
      if (!function.isPublic())
        function.erase();
  }
};
} // namespace
