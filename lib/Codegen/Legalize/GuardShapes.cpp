// The mp-guard-shapes pass.

#include "mp/Codegen/Passes.h"

#include "TensorGuards.h"
#include "mp/Codegen/Utils/Divisions.h"
#include "mp/Codegen/Utils/Gather.h"
#include "mp/Codegen/Utils/VectorGuards.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::mp {
#define GEN_PASS_DEF_GUARDSHAPESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// A loop with any other step would never end, or run backward out of bounds.
static void guardSteps(LoopLikeOpInterface loop) {
  for (OpFoldResult step :
       loop.getLoopSteps().value_or(SmallVector<OpFoldResult>())) {
    auto value = dyn_cast<Value>(step);
    if (!value || isPositive(value))
      continue;
    Emitter e(loop);
    auto counted = dyn_cast<scf::ForOp>(*loop);
    bool isUnsigned = counted && counted.getUnsignedCmp();
    e.guard(e.compare(isUnsigned ? arith::CmpIPredicate::ugt
                                 : arith::CmpIPredicate::sgt,
                      value, e.intConstant(value.getType(), 0)),
            loop->getName().getStringRef() + ": the step must be positive");
  }
}

/// A negative power is a quotient.
static void guardPower(math::IPowIOp op) {
  APInt power;
  if (isa<TensorType>(op.getType()) ||
      (matchPattern(op.getRhs(), m_ConstantInt(&power)) && !power.isNegative()))
    return;
  Emitter e(op);
  Value isProduct = e.compare(arith::CmpIPredicate::sge, op.getRhs(),
                              e.intConstant(op.getType(), 0));
  e.guard(buildAllOf(e, e.either(isProduct, e.isNonZero(op.getLhs()))),
          "math.ipowi: zero has no negative power");
}

namespace {

/// The least and the greatest value of an expression.
struct Bounds {
  Index low, high;
};

/// Guards the accesses of one linalg op. Upstream's run-time verification of
/// linalg names neither the operand nor the dimension.
class LinalgGuards {
public:
  explicit LinalgGuards(linalg::LinalgOp op)
      : op(op), e(op), isEmpty(e.boolConstant(false)) {
    for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
      Value operand;
      unsigned dim = 0;
      // The verifier has made sure that some operand gives each loop's size.
      for (OpOperand &candidate : op->getOpOperands()) {
        auto found = op.getMatchingIndexingMap(&candidate)
                         .getResultPosition(e.getAffineDimExpr(loop));
        if (found && !operand)
          std::tie(operand, dim) = std::pair(candidate.get(), *found);
      }
      sizes.push_back(e.dim(operand, dim));
      sources.push_back(describe(operand, dim));
      isEmpty = e.either(isEmpty, equal(sizes.back(), 0));
    }
  }

  void guardOperands() {
    for (OpOperand &operand : op->getOpOperands()) {
      AffineMap map = op.getMatchingIndexingMap(&operand);
      for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
        auto loop = dyn_cast<AffineDimExpr>(expr);
        if (!loop) {
          guardInBounds(operand.get(), dim, expr, {});
          continue;
        }
        const std::string &source = sources[loop.getPosition()];
        std::string actual = describe(operand.get(), dim);
        if (actual != source)
          guard(equal(e.dim(operand.get(), dim), sizes[loop.getPosition()]),
                Twine(actual) + " must equal " + source);
      }
    }
  }

  /// Guards `extract` once, before the op, if its position allows that.
  bool guardGather(tensor::ExtractOp extract) {
    SmallVector<Value> symbols;
    auto position = matchGather(op, extract, symbols);
    if (!position)
      return false;
    for (auto [dim, expr] : llvm::enumerate(*position))
      guardInBounds(extract.getTensor(), dim, expr, symbols);
    return true;
  }

private:
  std::string describe(Value value, int64_t dim) {
    auto position = llvm::find(op->getOperands(), value) - op->operand_begin();
    std::string role = position < op->getNumOperands()
                           ? "operand " + std::to_string(position)
                           : "the tensor that it reads";
    return "dimension " + std::to_string(dim) + " of " +
           describeArgument(value).value_or(role);
  }

  void guard(Value condition, const Twine &message) {
    e.guard(condition, op->getName().getStringRef() + ": " + message);
  }

  void guardInBounds(Value shaped, int64_t dim, AffineExpr expr,
                     ValueRange symbols) {
    auto [low, high] = bound(expr, symbols);
    Value inBounds = e.both(low >= 0, high < e.dim(shaped, dim));
    guard(e.either(isEmpty, inBounds),
          describe(shaped, dim) + " is too small for the indices used on it");
  }

  Bounds bound(AffineExpr expr, ValueRange symbols) {
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      return {e.index(0), sizes[loop.getPosition()] - 1};
    if (expr.isSymbolicOrConstant()) {
      Index value = e.evaluate(expr, {}, symbols);
      return {value, value};
    }
    auto binary = cast<AffineBinaryOpExpr>(expr);
    Bounds a = bound(binary.getLHS(), symbols);
    Bounds b = bound(binary.getRHS(), symbols);
    if (expr.getKind() == AffineExprKind::Add)
      return {a.low + b.low, a.high + b.high};
    if (expr.getKind() == AffineExprKind::Mod)
      return {e.index(0),
              e.select(a.low >= 0, min(a.high, b.high - 1), b.high - 1)};
    // A product that is out of any bounds must not wrap around into them.
    if (expr.getKind() == AffineExprKind::Mul && !b.low.getConstant()) {
      Index most = e.index(int64_t{1} << 62) / max(a.high, 1) + 1;
      b.low = b.high = min(max(b.low, -1), most);
    }
    // Products and quotients are monotonic, as one side is invariant.
    AffineExpr operation = getAffineBinaryOpExpr(
        expr.getKind(), e.getAffineSymbolExpr(0), e.getAffineSymbolExpr(1));
    Index x = e.evaluate(operation, {}, toValues({a.low, b.low}));
    Index y = e.evaluate(operation, {}, toValues({a.high, b.high}));
    return {min(x, y), max(x, y)};
  }

  linalg::LinalgOp op;
  Emitter e;
  /// The size of each loop, and the dimension that gives it.
  SmallVector<Index> sizes;
  SmallVector<std::string> sources;
  Value isEmpty;
};

struct GuardShapesPass : mp::impl::GuardShapesPassBase<GuardShapesPass> {
  void runOnOperation() override {
    SmallVector<linalg::LinalgOp> linalgOps;
    SetVector<Operation *> tensorOps;
    SmallVector<Operation *> divisions, vectorOps;
    SmallVector<LoopLikeOpInterface> loops;
    SmallVector<math::IPowIOp> powers;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op->hasAttr(kInBoundsAttr))
        return WalkResult::skip();
      if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
        linalgOps.push_back(linalgOp);
      else if (isa_and_present<tensor::TensorDialect, memref::MemRefDialect,
                               bufferization::BufferizationDialect>(
                   op->getDialect()))
        tensorOps.insert(op);
      else if (auto power = dyn_cast<math::IPowIOp>(op))
        powers.push_back(power);
      else if (isDivision(op))
        divisions.push_back(op);
      else if (isa_and_present<vector::VectorDialect>(op->getDialect()) &&
               !isa<vector::MaskOp>(op->getParentOp()))
        vectorOps.push_back(op);
      else if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
        loops.push_back(loop);
      return WalkResult::advance();
    });

    for (linalg::LinalgOp op : linalgOps) {
      LinalgGuards guards(op);
      guards.guardOperands();
      for (auto extract : op.getBlock()->getOps<tensor::ExtractOp>())
        if (guards.guardGather(extract))
          tensorOps.remove(extract);
    }

    llvm::for_each(tensorOps, guardTensorOp);
    llvm::for_each(divisions, guardDivision);
    llvm::for_each(powers, guardPower);
    llvm::for_each(vectorOps, guardVectorOp);
    llvm::for_each(loops, guardSteps);
  }
};

} // namespace
