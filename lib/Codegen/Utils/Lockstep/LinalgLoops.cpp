#include "mp/Codegen/Utils/Lockstep/LinalgLoops.h"

#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Support/Bits.h"
#include "mp/Support/Walk.h"

#include "mlir/Analysis/AliasAnalysis/LocalAliasAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

namespace {
/// The runtime has checked that a kernel's arguments do not overlap what it
/// writes.
class KernelAliases : public LocalAliasAnalysis {
  static bool isOwnBuffer(Value memref) {
    Operation *owner = memref.getDefiningOp();
    return isa<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp,
               func::FuncOp>(owner ? owner
                                   : memref.getParentBlock()->getParentOp());
  }

  AliasResult aliasImpl(Value a, Value b) override {
    // Two ops may name the same global.
    bool areGlobals = a.getDefiningOp<memref::GetGlobalOp>() &&
                      b.getDefiningOp<memref::GetGlobalOp>();
    return a != b && !areGlobals && isOwnBuffer(a) && isOwnBuffer(b)
               ? AliasResult::NoAlias
               : AliasResult::MayAlias;
  }
};
} // namespace

bool mp::mayOverlap(Value a, Value b) {
  return isa<BaseMemRefType>(a.getType()) && isa<BaseMemRefType>(b.getType()) &&
         !KernelAliases().alias(a, b).isNo();
}

std::optional<StringRef> mp::findDependence(LinalgOp op) {
  if (contains(op.getBlock(), [](Operation *inner) {
        return !isa<cf::AssertOp, memref::PrefetchOp>(inner) &&
               !inner->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
               !isMemoryEffectFree(inner) &&
               !hasSingleEffect<MemoryEffects::Read>(inner);
      }))
    return "its body allocates or writes memory";
  for (OpOperand &dest : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&dest);
    bool visitsOnce =
        llvm::all_of(llvm::enumerate(op.getStaticLoopRanges()), [&](auto it) {
          return it.value() == 1 || separates(Access(dest), it.index());
        });
    auto conflicts = [&](OpOperand &other) {
      // An op may work in place, if it visits each element once.
      bool isHarmless =
          op.isDpsInput(&other) &&
          (!op.payloadUsesValueFromOperand(&other) ||
           (other.get() == dest.get() &&
            op.getMatchingIndexingMap(&other) == map && visitsOnce));
      return &other != &dest && !isHarmless &&
             mayOverlap(other.get(), dest.get());
    };
    if (llvm::any_of(op->getOpOperands(), conflicts) ||
        contains(op.getBlock(), [&](Operation *inner) {
          return !isa<memref::DimOp>(inner) &&
                 llvm::any_of(inner->getOperands(), [&](Value operand) {
                   return mayOverlap(operand, dest.get());
                 });
        }))
      return "it may read what it writes";
  }
  return std::nullopt;
}

void mp::remarkOnPlainLoops(LinalgOp op, const Twine &reason) {
  emitRemark(op.getLoc()) << "this op runs as plain loops, as " << reason;
}

bool mp::separates(const Access &dest, unsigned loop) {
  return llvm::any_of(dest.getMap().getResults(), [&](AffineExpr expr) {
    AffineMap index = AffineMap::get(dest.getMap().getNumDims(), 0, expr);
    return index.getNumDims() - getUnusedDimsBitVector(index).count() == 1 &&
           getCoefficient(expr, loop).value_or(0) != 0;
  });
}

LinalgLoops::LinalgLoops(Emitter &e, LinalgOp op) : e(e), op(op) {
  for (auto [range, known, kind] :
       llvm::zip_equal(op.createLoopRanges(e, e.getLoc()),
                       op.getStaticLoopRanges(), op.getIteratorTypesArray())) {
    unsigned loop = sizes.size();
    sizes.push_back(ShapedType::isStatic(known) ? e.index(known)
                                                : e.index(range.size));
    bool isParallel = kind == utils::IteratorType::parallel &&
                      llvm::all_of(op.getDpsInitsMutable(), [&](auto &dest) {
                        return separates(Access(dest), loop);
                      });
    if (known != 1)
      (isParallel ? parallel : serial).push_back(loop);
  }
  for (OpOperand &dest : op.getDpsInitsMutable())
    if (!serial.empty() && llvm::none_of(serial, [&](unsigned loop) {
          return Access(dest).variesAlong(loop);
        }))
      carriedDests.push_back(&dest);
}

LoopGroup LinalgLoops::getGroup(ArrayRef<unsigned> loops) const {
  return {e, loops, [&](unsigned loop) { return sizes[loop]; }};
}

Value LinalgLoops::hasIterations() const {
  Value runs = e.boolConstant(true);
  for (Index size : sizes)
    runs = e.both(runs, size > 0);
  return runs;
}

bool LinalgLoops::isCarried(OpOperand &dest) const {
  return llvm::is_contained(carriedDests, &dest);
}

/// Whether `next` is often `sofar` itself.
static bool selects(Value next, Value sofar, int64_t depth = 4) {
  Operation *op = next.getDefiningOp();
  return next == sofar ||
         (depth > 0 &&
          isa_and_present<arith::SelectOp, arith::MaximumFOp, arith::MinimumFOp,
                          arith::MaxNumFOp, arith::MinNumFOp, arith::MaxSIOp,
                          arith::MinSIOp, arith::MaxUIOp, arith::MinUIOp,
                          arith::AndIOp, arith::OrIOp, math::AbsFOp,
                          math::AbsIOp>(op) &&
          llvm::any_of(op->getOperands().take_back(2), [&](Value operand) {
            return selects(operand, sofar, depth - 1);
          }));
}

SetVector<Value> LinalgLoops::findCarriedValues() const {
  SetVector<Value> reached;
  for (OpOperand *dest : carriedDests)
    reached.insert(op.getMatchingBlockArgument(dest));
  for (size_t i = 0; i < reached.size(); ++i)
    for (Operation *user : reached[i].getUsers())
      reached.insert_range(user->getResults());
  return reached;
}

bool LinalgLoops::canRunAhead() const {
  return llvm::all_of(findCarriedValues(), [&](Value value) {
    return llvm::all_of(value.getUsers(), [&](Operation *user) {
      return user->getBlock() == op.getBlock() &&
             (isa<linalg::YieldOp>(user) || worksOnVectors(*user));
    });
  });
}

bool LinalgLoops::isSelection() const {
  return std::ssize(carriedDests) == op.getNumDpsInits() && canRunAhead() &&
         llvm::all_of(carriedDests, [&](OpOperand *dest) {
           return selects(op.getMatchingYieldValue(dest)->get(),
                          op.getMatchingBlockArgument(dest));
         });
}

Value LinalgLoops::mayChange(function_ref<Value(Value)> translate) const {
  auto getBits = [&](Value value) -> Value {
    Value emitted = translate(value);
    return isa<FloatType>(value.getType()) ? Bits(e, emitted) : emitted;
  };
  Value any;
  for (OpOperand *dest : carriedDests) {
    Value sofar = op.getMatchingBlockArgument(dest), changes;
    Value next = op.getMatchingYieldValue(dest)->get();
    // This spares the 64-bit vectors of an argmax's indices.
    if (auto choice = next.getDefiningOp<arith::SelectOp>();
        choice && choice.getFalseValue() == sofar &&
        choice->getBlock() == op.getBlock() &&
        !isa<FloatType>(sofar.getType())) {
      changes = translate(choice.getCondition());
    } else {
      Value before = getBits(sofar);
      changes = e.compare(arith::CmpIPredicate::ne, before, getBits(next));
    }
    any = any ? e.either(any, changes) : changes;
  }
  return any;
}

bool LinalgLoops::hasGuards() const {
  return contains(op.getBlock(), llvm::IsaPred<cf::AssertOp>);
}

SmallVector<Value> LinalgLoops::emitScalarStep(const Point &point,
                                               ValueRange carried,
                                               IRMapping copies) const {
  for (auto [dest, value] : llvm::zip_equal(carriedDests, carried))
    copies.map(op.getMatchingBlockArgument(dest), value);
  emitIteration(e, op, point, copies);
  SmallVector<Value> next;
  for (OpOperand &dest : op.getDpsInitsMutable()) {
    Value result =
        copies.lookupOrDefault(op.getMatchingYieldValue(&dest)->get());
    if (isCarried(dest))
      next.push_back(result);
    else
      Access(dest).storeScalar(e, result, point);
  }
  return next;
}

SmallVector<Value> LinalgLoops::loadCarried(const Point &point) const {
  return llvm::map_to_vector(carriedDests, [&](OpOperand *dest) {
    return Access(*dest).loadScalar(e, point);
  });
}

void LinalgLoops::storeCarried(ValueRange values, const Point &point) const {
  for (auto [dest, value] : llvm::zip_equal(carriedDests, values))
    Access(*dest).storeScalar(e, value, point);
}

SmallVector<Value> LinalgLoops::emitLoops(ArrayRef<unsigned> loops,
                                          const Point &start,
                                          ValueRange carried, Step step,
                                          int64_t mostCopies) const {
  if (loops.empty())
    return step(start, carried);
  auto emitInner = [&](Index i, ValueRange values) {
    return emitLoops(loops.drop_front(), advance(start, loops.front(), i),
                     values, step, mostCopies);
  };
  std::optional<int64_t> copies = getGroup(loops).size.getConstant();
  std::optional<int64_t> size = sizes[loops.front()].getConstant();
  if (!size || !copies || *size > mostCopies || *copies > mostCopies)
    return e.loop(0, sizes[loops.front()], 1, carried, emitInner);
  SmallVector<Value> values = carried;
  for (int64_t i = 0; i < *size; ++i)
    values = emitInner(e.index(i), values);
  return values;
}

void LinalgLoops::emitResult(const Point &start) const {
  auto step = [&](const Point &at, ValueRange carried) {
    return emitScalarStep(at, carried);
  };
  storeCarried(emitLoops(serial, start, loadCarried(start), step), start);
}
