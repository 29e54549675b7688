// The mp-emit-abi pass. It emits calls to, and functions for, the runtime of
// mp/Runtime/Core/Interface.h.

#include "mp/Codegen/Passes.h"

#include "DeviceCode.h"
#include "KernelTable.h"
#include "mp/Codegen/Utils/Captures.h"
#include "mp/Codegen/Utils/GuardFailure.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/Walk.h"

#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::mp {
#define GEN_PASS_DEF_EMITABIPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

namespace {

class AbiEmitter : public EntryBuilder {
public:
  AbiEmitter(ModuleOp module, ArrayRef<func::FuncOp> kernels)
      : EntryBuilder(module), device(symbols, module, kernels) {}

  /// Moves the bodies of `kernel` and `plan` into LLVM functions.
  FailureOr<LLVM::GlobalOp> emit(func::FuncOp kernel, func::FuncOp plan) {
    StringRef name = kernel.getName();
    FunctionType type = getKernelType(kernel);
    LLVM::LLVMFuncOp planEntry =
        emitEntry(plan, name + ".plan", type.getNumInputs());
    LLVM::LLVMFuncOp runEntry = emitEntry(
        kernel, name + ".run", type.getNumInputs() + type.getNumResults());
    if (!planEntry || !runEntry)
      return failure();
    return addKernelRecord(symbols, kernel, planEntry, runEntry,
                           device.getRecord());
  }

private:
  Value element(Type type, Value array, int64_t position) {
    return LLVM::GEPOp::create(
        e, pointer, type, array,
        ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(position)));
  }

  Value load(Type type, Value array, int64_t position) {
    return LLVM::LoadOp::create(e, type, element(type, array, position));
  }

  /// The scalar or memref of `type` that view `position` describes.
  Value readView(Value views, int64_t position, Type type) {
    auto field = [&](ViewField which) {
      return load(pointer, views, position * kNumViewFields + which);
    };
    if (type.isInteger(1))
      return e.isNonZero(load(e.getI8Type(), field(kData), 0));
    auto memref = dyn_cast<MemRefType>(type);
    if (!memref)
      return cast(load(converter.convertType(type), field(kData), 0), type);
    return buildMemRef(memref, field(kData), [&](ViewField which, int64_t dim) {
      return load(i64, field(which), dim);
    });
  }

  /// Arguments of `source` from `numViews` on are scratch buffers, and what it
  /// returns is a plan.
  LLVM::LLVMFuncOp emitEntry(func::FuncOp source, const Twine &name,
                             unsigned numViews) {
    e.setLoc(source.getLoc());
    entry = symbols.addFunction(e.getLoc(), name, e.getI32Type(),
                                {pointer, pointer, i64, pointer});
    Block &body = entry.front();
    e.setInsertionPointToEnd(&body);
    Value last = entry.getArgument(kPlanOrBuffers);
    for (BlockArgument argument : source.getArguments()) {
      int64_t position = argument.getArgNumber();
      // Nothing asks a scratch buffer for its size.
      argument.replaceAllUsesWith(
          position < numViews ? readView(entry.getArgument(kViews), position,
                                         argument.getType())
                              : buildMemRef(
                                    llvm::cast<MemRefType>(argument.getType()),
                                    load(pointer, last, position - numViews),
                                    [&](ViewField, int64_t) {
                                      return LLVM::PoisonOp::create(e, i64);
                                    }));
    }
    body.getOperations().splice(body.end(), source.front().getOperations());

    Operation *terminator = &body.back();
    for (auto [i, size] : llvm::enumerate(terminator->getOperands()))
      LLVM::StoreOp::create(e, toLLVM(size),
                            element(i64, last, static_cast<int64_t>(i)));
    LLVM::ReturnOp::create(e, e.intConstant(e.getI32Type(), MP_OK));
    terminator->erase();

    lowerKernelOps();
    if (failed(lowerControlFlow()))
      return nullptr;
    if (device.getRecord())
      device.lowerCalls(*this);
    for (Operation *status : std::exchange(taskStatuses, {})) {
      e.setInsertionPointAfter(status);
      returnUnless(e.negate(e.isNonZero(status->getResult(0))),
                   [&] { return status->getResult(0); });
    }
    lowerGuards(/*callInTask=*/nullptr);
    for (auto [task, call] : std::exchange(guardedTasks, {})) {
      llvm::SaveAndRestore inTask(entry, task);
      if (failed(lowerControlFlow()))
        return nullptr;
      lowerGuards(call);
    }
    return entry;
  }

  void lowerKernelOps() {
    entry.walk([&](Operation *op) {
      e.setInsertionPoint(op);
      e.setLoc(op->getLoc());
      if (auto threads = dyn_cast<NumThreadsOp>(op))
        threads.replaceAllUsesWith(
            cast(entry.getArgument(kNumThreads), e.getIndexType()));
      else if (auto field = dyn_cast<ContextFieldOp>(op))
        field.replaceAllUsesWith(cast(
            callRuntime(
                "mp_rt_cuda_context_field", i64,
                Value(arith::ConstantOp::create(e, field.getOffsetAttr()))),
            e.getIndexType()));
      else if (auto warn = dyn_cast<WarnOp>(op))
        callRuntime("mp_rt_warn", nullptr,
                    {arith::ConstantOp::create(e, warn.getKindAttr()),
                     warn.getCount()});
      else if (auto sort = dyn_cast<SortOp>(op))
        callRuntime("mp_rt_sort", nullptr,
                    {getData(sort.getWords()), getData(sort.getSpare()),
                     toLLVM(e.dim(sort.getWords(), 0)), toLLVM(sort.getLow()),
                     toLLVM(sort.getHigh()), getData(sort.getCounters())});
      else if (auto forall = dyn_cast<scf::ForallOp>(op); isTaskLoop(forall))
        outlineTask(forall);
      else
        return;
      op->erase();
    });
  }

  static bool isTaskLoop(scf::ForallOp forall) {
    return forall && forall.getRank() == 1 && forall.isNormalized() &&
           forall.getOutputs().empty();
  }

  /// Makes an `MpTask` of the body, with what it uses in a struct on the stack.
  void outlineTask(scf::ForallOp forall) {
    Captures captures(forall.getRegion());
    auto passed = llvm::map_to_vector(
        captures.getPassed(), [&](Value value) { return toLLVM(value); });
    bool canFail = contains(forall.getBody(), llvm::IsaPred<cf::AssertOp>);
    if (canFail)
      passed.push_back(entry.getArgument(kCall));
    Value fields = buildStruct(e, passed);

    LLVM::LLVMFuncOp task = symbols.addFunction(
        e.getLoc(), entry.getName() + ".task", nullptr, {pointer, i64});
    Value count = toLLVM(forall.getUpperBound(e).front());
    Value closure = spill(fields);
    Value status =
        callRuntime("mp_rt_parallel_for", e.getI32Type(),
                    {count, LLVM::AddressOfOp::create(e, task), closure});

    Block &body = task.front();
    e.setInsertionPointToEnd(&body);
    fields = LLVM::LoadOp::create(e, fields.getType(), body.getArgument(0));
    captures.replace(e, [&](int64_t i, Type type) {
      return cast(LLVM::ExtractValueOp::create(e, fields, i), type);
    });
    if (canFail) {
      taskStatuses.push_back(status.getDefiningOp());
      guardedTasks.emplace_back(task, LLVM::ExtractValueOp::create(
                                          e, fields, std::ssize(passed) - 1));
    }
    forall.getInductionVar(0).replaceAllUsesWith(
        cast(body.getArgument(1), e.getIndexType()));
    e.inlineBody(*forall.getBody());
    LLVM::ReturnOp::create(e, ValueRange());
  }

  /// A guard can only return once the loops around it are branches.
  LogicalResult lowerControlFlow() {
    RewritePatternSet patterns(entry.getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    ConversionTarget target(*entry.getContext());
    target.addIllegalDialect<scf::SCFDialect>();
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    return applyPartialConversion(entry, target, std::move(patterns));
  }

  /// `entry` is a task if it has `callInTask`, its `MpCall`.
  void lowerGuards(Value callInTask) {
    SmallVector<cf::AssertOp> guards;
    entry.walk([&](cf::AssertOp guard) { guards.push_back(guard); });
    for (cf::AssertOp guard : guards)
      lowerGuard(guard, callInTask);
    entry.walk(
        [](DetailOp detail) { replaceOp(detail, detail.getCondition()); });
  }

  void lowerGuard(cf::AssertOp guard, Value callInTask) {
    GuardFailure failure(guard);
    ValueRange values = failure.values;
    ArrayRef<int64_t> shown;
    if (auto args = guard->getAttrOfType<DenseI64ArrayAttr>(kShowArgsAttr))
      shown = args;

    e.setInsertionPoint(guard);
    e.setLoc(guard.getLoc());
    returnUnless(guard.getArg(), [&] {
      Value integers =
          values.empty() ? buildNull(e) : spill(buildStruct(e, values));
      SmallVector<Value> arguments = {
          e.intConstant(e.getI32Type(), failure.status),
          symbols.addressOfString(e, failure.texts), integers,
          e.intConstant(i64, std::ssize(values))};
      if (callInTask) {
        arguments.insert(arguments.begin(), {callInTask, entry.getArgument(1)});
        return symbols.callRuntime(e, "mp_rt_fail_task", nullptr, arguments);
      }
      arguments.append({symbols.addressOfIntegers(e, shown),
                        e.intConstant(i64, std::ssize(shown))});
      return callRuntime("mp_rt_fail", e.getI32Type(), arguments);
    });
    guard.erase();
  }

  DeviceCode device;
  /// The tasks of `entry` that hold guards, each with its `MpCall`, and the
  /// calls that run them.
  SmallVector<std::pair<LLVM::LLVMFuncOp, Value>> guardedTasks;
  SmallVector<Operation *> taskStatuses;
};

struct EmitAbiPass : mp::impl::EmitAbiPassBase<EmitAbiPass> {
  void runOnOperation() override {
    // Out of the module, the functions' names cannot clash with any other.
    struct Kernel {
      OwningOpRef<func::FuncOp> run, plan;
    };
    std::vector<Kernel> kernels;
    ModuleOp module = getOperation();
    SymbolTable original(module);
    for (auto run : llvm::to_vector(module.getOps<func::FuncOp>())) {
      auto name = run->getAttrOfType<FlatSymbolRefAttr>(kPlanAttr);
      auto plan =
          name ? original.lookup<func::FuncOp>(name.getAttr()) : nullptr;
      if (!plan)
        continue;
      run->remove();
      plan->remove();
      kernels.push_back({run, plan});
    }

    AbiEmitter emitter(module, llvm::map_to_vector(kernels, [](Kernel &kernel) {
                         return *kernel.run;
                       }));
    SmallVector<LLVM::GlobalOp> records;
    for (Kernel &kernel : kernels) {
      FailureOr<LLVM::GlobalOp> record =
          emitter.emit(*kernel.run, *kernel.plan);
      if (failed(record))
        return signalPassFailure();
      records.push_back(*record);
    }
    if (failed(addKernelTable(emitter.symbols, records)))
      signalPassFailure();
  }
};

} // namespace
