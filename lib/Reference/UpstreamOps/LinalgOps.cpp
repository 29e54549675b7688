// Every structured op of linalg, as the loop nest that its interface describes.
//
// The loops run in order. A float sum, whose body is a `SumStep`, is
// an `OrderedSum` of its terms, and then the old value. A kernel may take any
// other order, and fuse the product that is the term, unless it is known not
// to.

#include "../Arithmetic/OrderedSum.h"
#include "../Arithmetic/SumBounds.h"
#include "../Frame.h"
#include "mp/Analysis/Sums/SumStep.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;
using linalg::LinalgOp;

static int64_t evaluate(AffineExpr expr, ArrayRef<int64_t> point) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return point[loop.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  int64_t a = evaluate(binary.getLHS(), point);
  int64_t b = evaluate(binary.getRHS(), point);
  // An index that has no value is out of bounds.
  int64_t result = -1;
  if (expr.getKind() == AffineExprKind::Add)
    return llvm::AddOverflow(a, b, result) ? -1 : result;
  if (expr.getKind() == AffineExprKind::Mul)
    return llvm::MulOverflow(a, b, result) ? -1 : result;
  if (b <= 0)
    return result;
  if (expr.getKind() == AffineExprKind::Mod)
    return llvm::mod(a, b);
  return expr.getKind() == AffineExprKind::FloorDiv
             ? llvm::divideFloorSigned(a, b)
             : llvm::divideCeilSigned(a, b);
}

/// Whether a kernel that takes any of `orders` computes the same `OrderedSum`.
static bool areBlocked(ArrayRef<Summation> orders, FloatType acc) {
  return sumsInBlocks(acc) && llvm::all_of(orders, [&](const Summation &order) {
           return order.stages == Summation::inBlocks(acc).stages &&
                  order.arithmetic == Arithmetic::Nearest &&
                  !order.scalesParts && !order.isAcrossRows &&
                  order.fusesProducts == orders.front().fusesProducts;
         });
}

namespace {

/// The terms that a float sum has added to each element of its result.
class Sums {
public:
  /// Returns null unless the body adds to the `result`-th destination.
  static std::unique_ptr<Sums> match(LinalgOp op, unsigned result,
                                     const TargetModel &target) {
    OpOperand *dest = op.getDpsInitOperand(result);
    if (op.getMatchingIndexingMap(dest).isPermutation() ||
        !op.payloadUsesValueFromOperand(dest))
      return nullptr;
    std::optional<SumStep> step =
        SumStep::match(op.getMatchingBlockArgument(dest),
                       op.getMatchingYieldValue(dest)->get());
    return step ? std::make_unique<Sums>(op, *step, target) : nullptr;
  }

  Sums(LinalgOp op, const SumStep &step, const TargetModel &target)
      : step(step), product(step.factors.size() == 2),
        type(cast<FloatType>(step.factors.front().getType())),
        flushes(op->hasAttr(kFlushSubnormalsAttr)),
        orders(getOrders(op, target)), model(type, getTerms(), orders),
        isOrderKnown(!flushes && areBlocked(orders, type)),
        isFused(isOrderKnown ? orders.front().fusesProducts
                             : target.fusesMultiplyAdd && sumsInBlocks(type)) {}

  /// Takes note of the term that the body has just added to `old`.
  void add(int64_t position, const Scalar &old, const Frame &frame) {
    auto read = [&](const Scalar &scalar) {
      Element element = Element::of(type.getFloatSemantics(), scalar);
      return flushes ? allowFlushToZero(element) : element;
    };
    Sum &sum = sums.try_emplace(position, type, old).first->second;
    if (sum.ordered.getLength() == 0)
      sum.terms.add(read(old));
    Element a = read(frame.getScalar(step.factors.front()));
    if (step.subtracts)
      a.value.changeSign();
    bool counts = true;
    if (step.condition) {
      const Scalar &condition = frame.getScalar(step.condition);
      counts = condition.isInDoubt() ||
               condition.bits.getBoolValue() == step.countsIf;
      // Where a kernel may decide otherwise, the term may as well be zero.
      if (condition.isInDoubt())
        a.allowance = a.value.isFinite()
                          ? a.allowance + std::abs(toReal(a.value))
                          : kUnbounded;
    }
    if (!counts)
      a = {APFloat::getZero(type.getFloatSemantics(), /*Negative=*/true)};
    if (product && counts) {
      Element b = read(frame.getScalar(step.factors.back()));
      sum.terms.addProduct(a, b, model.leastFactor);
      sum.ordered.addProduct(a.value, b.value, isFused);
      sum.hasAllowances |= a.allowance != 0 || b.allowance != 0;
    } else {
      sum.terms.add(a);
      sum.ordered.add(a.value);
      sum.hasAllowances |= a.allowance != 0;
    }
  }

  /// Writes the sums and their allowances to `dest`.
  void finish(const View &dest) {
    Tensor &memory = dest.getMemory();
    dest.forEach([&](int64_t position) {
      if (auto found = sums.find(position); found != sums.end()) {
        const Sum &sum = found->second;
        Element total = {sum.ordered.getTotal() + sum.initial};
        if (!isOrderKnown || sum.hasAllowances)
          total = sum.terms.bound(total.value, sum.ordered.getLength(), model);
        total.store(memory, position);
      } else if (memory.getFloat(position).isNegZero() &&
                 memory.getAllowance(position) == 0) {
        // A kernel may add the old value to an empty sum.
        memory.setAllowance(position, kEitherZero);
      }
    });
  }

private:
  std::vector<Summation> getOrders(LinalgOp op,
                                   const TargetModel &target) const {
    // The records of an op do not say which of its sums they are for.
    if (target.findOrders && op.getNumDpsInits() == 1)
      if (std::vector<Summation> found = target.findOrders(op); !found.empty())
        return found;
    return getAllowedOrders(op, target.reordersSums && product &&
                                    type.getIntOrFloatBitWidth() <= 32);
  }

  Terms getTerms() const {
    Terms terms =
        product ? Terms::ofProducts(type, type, type) : Terms::ofValues(type);
    terms.hasAddend = true;
    return terms;
  }

  struct Sum {
    Sum(FloatType type, const Scalar &old)
        : ordered(type), initial(type.getFloatSemantics(), old.bits),
          hasAllowances(old.allowance != 0) {}

    OrderedSum ordered;
    APFloat initial;
    TermBounds terms;
    bool hasAllowances;
  };

  SumStep step;
  bool product;
  FloatType type;
  bool flushes;
  std::vector<Summation> orders;
  SumModel model;
  bool isOrderKnown, isFused;
  DenseMap<int64_t, Sum> sums;
};

/// How the loops reach an operand that is a tensor or a memref.
struct Access {
  OpOperand *operand;
  View view;
  /// Null if the body does not read the operand.
  Value argument;
  /// What a step of each loop adds to the position, and the dimensions whose
  /// index is more than a loop.
  SmallVector<int64_t> strides = {};
  SmallVector<std::pair<unsigned, AffineExpr>> others = {};
  /// Of a destination.
  Value yielded = nullptr;
  std::unique_ptr<Sums> sums = nullptr;
  /// At the current point.
  int64_t position = 0;
};

class LoopNest {
public:
  LoopNest(LinalgOp op, Frame &frame)
      : op(op), frame(frame), body(*op.getBlock()),
        sizes(op.getNumLoops(), -1) {}

  LogicalResult run() {
    for (auto [operand, map] :
         llvm::zip(op->getOpOperands(), op.getIndexingMapsArray()))
      if (failed(addOperand(operand, map)))
        return failure();
    if (failed(forEachIndex(
            sizes, [&](Indices point, int64_t) { return visit(point); })))
      return failure();
    for (Access &access : accesses) {
      if (access.sums)
        access.sums->finish(access.view);
      if (!access.yielded || !isa<TensorType>(access.operand->get().getType()))
        continue;
      access.view.getMemory().trimAllowances();
      if (failed(frame.set(op.getTiedOpResult(access.operand), access.view)))
        return failure();
    }
    return success();
  }

private:
  LogicalResult addOperand(OpOperand &operand, AffineMap map) {
    unsigned number = operand.getOperandNumber();
    Value argument = op.getMatchingBlockArgument(&operand);
    if (!isa<TensorType, BaseMemRefType>(operand.get().getType()))
      return frame.set(argument, frame.getDatum(operand.get()));

    bool isDest = op.isDpsInit(&operand);
    FailureOr<View> view =
        isDest ? frame.takeToWrite(operand) : frame.getView(operand.get());
    if (failed(view))
      return failure();
    Access &access = accesses.emplace_back(
        &operand, std::move(*view), argument.use_empty() ? nullptr : argument);
    if (isDest) {
      access.yielded = op.getMatchingYieldValue(&operand)->get();
      access.sums =
          Sums::match(op, number - op.getNumDpsInputs(), frame.getTarget());
    }
    access.strides.assign(sizes.size(), 0);
    for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (!loop) {
        access.others.emplace_back(dim, expr);
        continue;
      }
      int64_t &size = sizes[loop.getPosition()], own = access.view.sizes[dim];
      if (size >= 0 && size != own)
        return frame.fail(op) << "dimension " << dim << " of operand " << number
                              << " must be " << size << ", but is " << own;
      size = own;
      access.strides[loop.getPosition()] += access.view.strides[dim];
    }
    return success();
  }

  LogicalResult locate(Access &access, ArrayRef<int64_t> point) {
    const View &view = access.view;
    access.position = std::inner_product(point.begin(), point.end(),
                                         access.strides.begin(), view.offset);
    for (auto [dim, expr] : access.others) {
      int64_t index = evaluate(expr, point);
      if (index < 0 || index >= view.sizes[dim])
        return frame.fail(op) << "dimension " << dim << " of operand "
                              << access.operand->getOperandNumber()
                              << " is too small for the indices used on it";
      access.position += index * view.strides[dim];
    }
    return success();
  }

  LogicalResult visit(ArrayRef<int64_t> point) {
    for (Access &access : accesses) {
      if (failed(locate(access, point)))
        return failure();
      if (access.argument &&
          failed(frame.set(access.argument,
                           access.view.base->load(access.position))))
        return failure();
    }
    for (Operation &step : body.without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(step))
        frame.setScalar(index, Scalar::ofIndex(point[index.getDim()]));
      else if (failed(frame.evaluate(&step)))
        return failure();
    }
    for (Access &access : accesses) {
      if (!access.yielded)
        continue;
      Scalar value = frame.getElement(access.yielded);
      if (access.sums) {
        access.sums->add(access.position, frame.getScalar(access.argument),
                         frame);
        // `finish` sets it.
        value.allowance = 0;
      }
      access.view.getMemory().store(access.position, value);
    }
    return success();
  }

  LinalgOp op;
  Frame &frame;
  Block &body;
  SmallVector<int64_t> sizes;
  std::vector<Access> accesses;
};

} // namespace

void reference::addLinalgOps(OpTable &table) {
  table.addUpstream<
#define GET_OP_LIST
#include "mlir/Dialect/Linalg/IR/LinalgStructuredOps.cpp.inc"
      >([](Operation *op, Frame &frame) {
    return LoopNest(cast<LinalgOp>(op), frame).run();
  });
}
