// The mp-plan-kernels pass.

#include "mp/Codegen/Passes.h"

#include "Lifetime.h"
#include "PlanSlice.h"
#include "mp/Codegen/Utils/SizeBounds.h"
#include "mp/Codegen/Utils/Storage.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Support/Emitter.h"
#include "mp/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::mp {
#define GEN_PASS_DEF_PLANKERNELSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// An empty function that takes the kernel's own arguments.
static func::FuncOp createPlan(func::FuncOp kernel) {
  TypeRange inputs = kernel.getArgumentTypes().take_front(
      getKernelType(kernel).getNumInputs());
  auto plan =
      func::FuncOp::create(kernel.getLoc(), (kernel.getName() + ".plan").str(),
                           FunctionType::get(kernel.getContext(), inputs, {}));
  plan.setPrivate();
  plan.addEntryBlock();
  return plan;
}

static bool onlyWritesResults(func::FuncOp kernel) {
  return !contains(kernel.getOperation(),
                   llvm::IsaPred<cf::AssertOp, WarnOp>) &&
         llvm::none_of(getKernelType(kernel).getInputs(),
                       llvm::IsaPred<MemRefType>);
}

namespace {

/// Builds the plan of a kernel: its guards, and the sizes of its results and
/// its scratch buffers.
class Planner {
public:
  explicit Planner(func::FuncOp kernel)
      : kernel(kernel), plan(createPlan(kernel)), e(kernel),
        slice(kernel, plan, e) {
    e.setInsertionPointToEnd(&plan.front());
  }

  /// Returns the plan, which is in no module yet, and makes the kernel obey it.
  FailureOr<func::FuncOp> run() {
    moveGuards();
    if (onlyWritesResults(kernel))
      kernel->setDiscardableAttr(kOnlyWritesResultsAttr, e.getUnitAttr());
    if (failed(planResults()) || failed(planBuffers())) {
      plan.erase();
      return failure();
    }
    func::ReturnOp::create(e, planned);
    plan.setFunctionType(e.getFunctionType(plan.getArgumentTypes(),
                                           ValueRange(planned).getTypes()));
    kernel.front().getTerminator()->setOperands({});
    kernel.setFunctionType(
        e.getFunctionType(kernel.front().getArgumentTypes(), {}));
    return plan;
  }

private:
  struct Buffer {
    Value argument;
    /// In the plan.
    Value bytes;
    Operation *lastUse;
  };

  void moveGuards() {
    for (auto guard :
         llvm::make_early_inc_range(kernel.getOps<cf::AssertOp>())) {
      Value condition = slice.copy(guard.getArg());
      if (!condition)
        continue;
      guard->moveBefore(&plan.front(), plan.front().end());
      guard.getArgMutable().assign(condition);
      guard->setDiscardableAttr(
          kShowArgsAttr, e.getDenseI64ArrayAttr(findArguments(condition)));
    }
  }

  /// The positions of the plan's arguments that `value` depends on.
  static SmallVector<int64_t> findArguments(Value value) {
    SmallVector<int64_t> positions;
    SetVector<Value> seen;
    seen.insert(value);
    for (size_t i = 0; i < seen.size(); ++i) {
      if (auto argument = dyn_cast<BlockArgument>(seen[i]))
        positions.push_back(argument.getArgNumber());
      else
        seen.insert_range(seen[i].getDefiningOp()->getOperands());
    }
    llvm::sort(positions);
    return positions;
  }

  LogicalResult planResults() {
    Operation *terminator = kernel.front().getTerminator();
    for (Value size : terminator->getOperands()) {
      planned.push_back(slice.copyAgreed(size));
      if (!planned.back())
        return emitError(terminator->getLoc(),
                         "the size of a result must follow from the sizes and "
                         "scalars that the function is given");
    }
    return success();
  }

  /// `size` in the plan or, if it changes from one iteration to the next, the
  /// most that it can be.
  Value planSize(memref::AllocOp alloc, Value size) {
    if (Value exact = slice.copy(size))
      return exact;
    Emitter at(alloc);
    Value bound = buildUpperBound(
        at, size, [&](Value value) { return !!slice.copy(value); });
    if (!bound)
      return slice.copyAgreed(size);
    at.guard(at.both(at.index(size) >= 0, at.index(size) <= at.index(bound)),
             "a temporary is larger than the memory that was planned for it");
    return slice.copy(bound);
  }

  /// False only if the plan can tell that `op` will not run.
  Value planWhetherRuns(Operation *op) {
    Value runs = e.boolConstant(true);
    for (; op != kernel; op = op->getParentOp()) {
      if (auto branch = dyn_cast<scf::IfOp>(op->getParentOp())) {
        bool isThen = op->getBlock() == branch.thenBlock();
        if (Value condition = slice.copy(branch.getCondition()))
          runs = e.both(runs, e.createOrFold<arith::CmpIOp>(
                                  arith::CmpIPredicate::eq, condition,
                                  e.boolConstant(isThen)));
      } else if (auto loop = dyn_cast<scf::ForOp>(op->getParentOp())) {
        Value begin = slice.copy(loop.getLowerBound());
        Value end = slice.copy(loop.getUpperBound());
        if (begin && end)
          runs = e.both(runs,
                        e.createOrFold<arith::CmpIOp>(
                            loop.getUnsignedCmp() ? arith::CmpIPredicate::ult
                                                  : arith::CmpIPredicate::slt,
                            begin, end));
      }
    }
    return runs;
  }

  /// The bytes of `alloc` in the plan, saturated if they overflow.
  Value planBytes(memref::AllocOp alloc) {
    Value bytes = e.index(getByteSize(alloc.getType().getElementType()));
    for (OpFoldResult size : alloc.getMixedSizes()) {
      Value factor = isa<Value>(size) ? planSize(alloc, cast<Value>(size))
                                      : Value(e.index(size));
      if (!factor)
        return nullptr;
      auto toI64 = [&](Value index) {
        return e.createOrFold<arith::IndexCastOp>(e.getI64Type(), index);
      };
      auto product =
          arith::MulUIExtendedOp::create(e, toI64(bytes), toI64(factor));
      auto toIndex = [&](Value integer) {
        return e.index(
            e.createOrFold<arith::IndexCastOp>(e.getIndexType(), integer));
      };
      bytes = e.select(equal(toIndex(product.getHigh()), 0),
                       toIndex(product.getLow()), -1);
    }
    return e.select(planWhetherRuns(alloc), e.index(bytes), 0);
  }

  LogicalResult planBuffers() {
    SmallVector<std::tuple<memref::AllocOp, Lifetime, Value>> allocs;
    WalkResult walk = kernel.walk([&](memref::AllocOp alloc) -> WalkResult {
      Value bytes = planBytes(alloc);
      if (!bytes || !alloc.getType().getLayout().isIdentity() ||
          alloc->getParentOfType<scf::ForallOp>())
        return emitError(alloc.getLoc(),
                         "the size of a temporary must follow from the sizes "
                         "and scalars that the function is given");
      Lifetime lifetime = findLifetime(alloc, kernel.front());
      if (lifetime.crossesIterations)
        return emitError(alloc.getLoc(),
                         "memory that a loop allocates cannot outlive its "
                         "iteration: allocate it before the loop");
      allocs.emplace_back(alloc, lifetime, bytes);
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return failure();

    // In order of first use, each takes the first buffer that is free by then.
    llvm::sort(allocs, [](const auto &a, const auto &b) {
      return std::get<Lifetime>(a).first->isBeforeInBlock(
          std::get<Lifetime>(b).first);
    });
    SmallVector<Buffer> buffers;
    SmallVector<Value> assigned;
    for (auto [alloc, lifetime, bytes] : allocs) {
      Operation *first = lifetime.first;
      Buffer *buffer = llvm::find_if(buffers, [&](const Buffer &candidate) {
        return candidate.lastUse->isBeforeInBlock(first);
      });
      if (buffer == buffers.end())
        buffer = &buffers.emplace_back(Buffer{addBuffer(), bytes, nullptr});
      buffer->bytes = e.createOrFold<arith::MaxUIOp>(buffer->bytes, bytes);
      buffer->lastUse = lifetime.last;
      assigned.push_back(buffer->argument);
    }
    for (const Buffer &buffer : buffers)
      planned.push_back(buffer.bytes);

    kernel.walk([](memref::DeallocOp dealloc) { dealloc.erase(); });
    for (auto [entry, buffer] : llvm::zip_equal(allocs, assigned)) {
      auto alloc = std::get<memref::AllocOp>(entry);
      Emitter at(alloc);
      Value view = memref::ViewOp::create(at, alloc.getType(), buffer,
                                          at.index(0), alloc.getDynamicSizes());
      replaceOp(alloc, view);
    }
    return success();
  }

  Value addBuffer() {
    unsigned position = kernel.getNumArguments();
    (void)kernel.insertArgument(
        position, MemRefType::get({ShapedType::kDynamic}, e.getI8Type()), {},
        kernel.getLoc());
    return kernel.getArgument(position);
  }

  func::FuncOp kernel, plan;
  /// Inserts at the end of the plan.
  Emitter e;
  PlanSlice slice;
  /// What the plan returns.
  SmallVector<Value> planned;
};

struct PlanKernelsPass : mp::impl::PlanKernelsPassBase<PlanKernelsPass> {
  void runOnOperation() override {
    getOperation().walk([](SumOrderOp record) { record.erase(); });
    SymbolTable symbols(getOperation());
    for (auto kernel : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      if (!getKernelType(kernel) || kernel->hasAttr(kPlanAttr))
        continue;
      FailureOr<func::FuncOp> plan = Planner(kernel).run();
      if (failed(plan))
        return signalPassFailure();
      StringAttr name = symbols.insert(*plan, kernel->getIterator());
      kernel->setDiscardableAttr(kPlanAttr, FlatSymbolRefAttr::get(name));
    }
  }
};

} // namespace
