// The mp-form-contractions pass.

#include "mp/Codegen/Passes.h"

#include "Unpacking.h"
#include "ContractionForm.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Gather.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_FORMCONTRACTIONSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

static Value stripCasts(Value value) {
  while (auto cast = value.getDefiningOp<tensor::CastOp>()) {
    if (!isa<RankedTensorType>(cast.getSource().getType()))
      break;
    value = cast.getSource();
  }
  return value;
}

/// The inputs of `op`, and its destination if it updates that.
static SmallVector<OpOperand *> getReadOperands(LinalgOp op) {
  SmallVector<OpOperand *> operands = op.getDpsInputOperands();
  if (op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)))
    operands.push_back(op.getDpsInitOperand(0));
  return operands;
}

/// Whether `op` can be a step of an epilogue: pointwise, in the layout of the
/// values that `isInside`, and made of ops that also work on vectors.
static bool fitsEpilogue(LinalgOp op, function_ref<bool(Value)> isInside) {
  if (!isMap(op) || !getElementTypeOrSelf(op->getResult(0)).isIntOrFloat())
    return false;
  bool readsInside = false;
  for (OpOperand *input : getReadOperands(op)) {
    readsInside |= isInside(input->get());
    if (isInside(input->get())
            ? op.getMatchingIndexingMap(input) != getResultMap(op)
            : !getElementTypeOrSelf(input->get()).isIntOrFloat())
      return false;
  }
  return readsInside &&
         llvm::all_of(op.getBlock()->without_terminator(), worksOnVectors);
}

/// Returns `sum` and the most steps after it, casts among them, of which only
/// the last has a result that anything else uses.
static SmallVector<Operation *> findEpilogue(LinalgOp sum) {
  SetVector<Operation *> steps;
  steps.insert(sum);
  auto isInside = [&](Value value) {
    return steps.contains(value.getDefiningOp());
  };
  size_t longest = 1;
  for (Operation *op = sum->getNextNode(); op; op = op->getNextNode()) {
    if (llvm::none_of(op->getOperands(), isInside))
      continue;
    bool isCast = isa<tensor::CastOp>(op) &&
                  isa<RankedTensorType>(op->getResult(0).getType());
    if (!isCast && !fitsEpilogue(dyn_cast<LinalgOp>(op), isInside))
      break;
    steps.insert(op);
    if (!isCast &&
        llvm::all_of(steps.getArrayRef().drop_back(), [&](Operation *step) {
          return llvm::all_of(step->getUsers(), [&](Operation *user) {
            return steps.contains(user);
          });
        }))
      longest = steps.size();
  }
  return llvm::to_vector(steps.getArrayRef().take_front(longest));
}

namespace {

/// A tensor, and where the loops of the `mpk.contract` read it.
struct Input {
  Value tensor;
  SmallVector<AffineExpr> position;

  bool uses(unsigned loop) const {
    return llvm::any_of(
        position, [&](AffineExpr expr) { return expr.isFunctionOfDim(loop); });
  }
};

/// Gathers the ops around one sum of products into an `mpk.contract`.
class ContractionBuilder {
public:
  ContractionBuilder(LinalgOp sum, std::array<Term, 2> matched)
      : sum(sum), terms(matched), steps(findEpilogue(sum)), e(sum),
        rank(getResultMap(sum).getNumResults()) {
    for (unsigned dim = 0; dim < rank; ++dim)
      resultPosition.push_back(e.getAffineDimExpr(dim));
    SmallVector<AffineExpr> loops = getLoopsAt(sum, resultPosition);
    auto *reduction = llvm::find(loops, AffineExpr());
    *reduction = e.getAffineDimExpr(rank);
    depth = e.index(
        sum.createLoopRanges(e, e.getLoc())[reduction - loops.begin()].size);

    for (const Term &term : terms)
      inputs.push_back(lookThroughProducers(read(sum, term.input, loops),
                                            /*allowExtension=*/true));
    // Back ends put the last dimension of the result into vector lanes, and
    // expect the operand that varies along it on the right.
    if (rank > 0 && inputs[0].uses(rank - 1) && !inputs[1].uses(rank - 1)) {
      std::swap(inputs[0], inputs[1]);
      std::swap(terms[0], terms[1]);
    }
    readFieldsInPlace();

    e.setInsertionPointToEnd(epilogue.get());
    Type acc = getYielded(sum).getType();
    Value total = epilogue->addArgument(acc, e.getLoc());
    if (acc.isInteger())
      total = correctForZeroPoints(total, loops);
    elements[sum->getResult(0)] = addInitialValue(total);
    for (Operation *step : llvm::drop_begin(steps))
      if (auto user = dyn_cast<LinalgOp>(step))
        addToEpilogue(user);
    YieldOp::create(e, elements.lookup(steps.back()->getResult(0)));
  }

  void replace() {
    e.setInsertionPoint(steps.back());
    Value result = steps.back()->getResult(0);
    auto type = cast<RankedTensorType>(result.getType());
    SmallVector<Index> sizes;
    for (unsigned dim = 0; dim < rank; ++dim)
      if (type.isDynamicDim(dim))
        sizes.push_back(e.dim(sum.getDpsInits().front(), dim));
    Value dest = tensor::EmptyOp::create(e, type, toValues(sizes));

    SmallVector<Value> tensors;
    SmallVector<AffineMap> maps;
    for (const Input &input : inputs) {
      tensors.push_back(input.tensor);
      maps.push_back(AffineMap::get(rank + 1, symbols.size(), input.position,
                                    e.getContext()));
    }
    auto op = ContractOp::create(
        e, type, tensors, dest, depth, symbols, e.getAffineMapArrayAttr(maps),
        mayReassociate(sum), terms[0].isUnsigned, terms[1].isUnsigned,
        /*field_bits=*/nullptr, /*scale_group=*/nullptr);
    if (fields) {
      op.setFieldBits(fields->bits);
      op.setScaleGroup(fields->scaleGroup);
    }
    op.getEpilogue().push_back(epilogue.release());
    copyContractionHints(sum, op);
    result.replaceAllUsesWith(op.getResult());

    // Dead ops would count as users of the sums that are still to come.
    for (Operation *step : llvm::reverse(steps))
      step->erase();
  }

private:
  /// The loops of `op` when it computes the element at `position`. Reduction
  /// loops are left null.
  static SmallVector<AffineExpr> getLoopsAt(LinalgOp op,
                                            ArrayRef<AffineExpr> position) {
    SmallVector<AffineExpr> loops(op.getNumLoops());
    for (auto [dim, expr] : llvm::enumerate(position))
      loops[getResultMap(op).getDimPosition(dim)] = expr;
    return loops;
  }

  static Input at(Value tensor, ArrayRef<AffineExpr> position,
                  ArrayRef<AffineExpr> loops) {
    Input input{stripCasts(tensor), {}};
    for (AffineExpr expr : position)
      input.position.push_back(expr.replaceDims(loops));
    return input;
  }

  static Input read(LinalgOp op, OpOperand *operand,
                    ArrayRef<AffineExpr> loops) {
    return at(operand->get(), op.getMatchingIndexingMap(operand).getResults(),
              loops);
  }

  /// Reads the source of a tensor that merely moves, or extends, its elements.
  Input lookThroughProducers(Input input, bool allowExtension) {
    auto producer = input.tensor.getDefiningOp<LinalgOp>();
    if (!isPointwise(producer))
      return input;
    Value element = getYielded(producer);
    if (allowExtension)
      element = stripFloatExtensions(element);
    if (!isVectorizable(element.getType()))
      return input;

    SmallVector<AffineExpr> loops = getLoopsAt(producer, input.position);
    if (OpOperand *source = getInputOf(producer, element))
      return lookThroughProducers(read(producer, source, loops),
                                  allowExtension);
    if (auto extract = element.getDefiningOp<tensor::ExtractOp>())
      if (auto position = matchGather(producer, extract, symbols))
        return lookThroughProducers(at(extract.getTensor(), *position, loops),
                                    allowExtension);
    return input;
  }

  /// Reads the right operand from its words, if it is unpacked from some.
  void readFieldsInPlace() {
    Input &rhs = inputs[ContractOp::kRhs];
    auto producer = rhs.tensor.getDefiningOp<LinalgOp>();
    if (rank == 0 || inputs[ContractOp::kLhs].uses(rank - 1) ||
        !isPointwise(producer))
      return;
    auto matched =
        matchPackedFields(producer, stripFloatExtensions(getYielded(producer)));
    SmallVector<AffineExpr> loops = getLoopsAt(producer, rhs.position);
    AffineExpr n = resultPosition.back(), k = e.getAffineDimExpr(rank);
    if (!matched || loops[matched->n] != n || loops[matched->k] != k)
      return;
    fields = matched;
    rhs = {fields->words, PackedFields::locate(n, k, 32 / fields->bits)};
    if (fields->scales)
      inputs.push_back(
          {fields->scales, PackedFields::locate(n, k, fields->scaleGroup)});
  }

  /// sum (a - za) (b - zb) = sum a b - za sum b - zb (sum a - K za), which
  /// also holds where the terms wrap.
  Value correctForZeroPoints(Value products, ArrayRef<AffineExpr> loops) {
    Bits total(e, products);
    Bits lhsSum(e, epilogue->addArgument(products.getType(), e.getLoc()));
    Bits rhsSum(e, epilogue->addArgument(products.getType(), e.getLoc()));
    if (terms[0].zeroPoint) {
      Bits zero(e, addInvariant(terms[0].zeroPoint, loops));
      total = total - zero * rhsSum;
      if (terms[1].zeroPoint)
        lhsSum = lhsSum - zero * Bits(e, arith::IndexCastOp::create(
                                             e, products.getType(), depth));
    }
    if (terms[1].zeroPoint)
      total = total - Bits(e, addInvariant(terms[1].zeroPoint, loops)) * lhsSum;
    return total;
  }

  /// Computes in the epilogue a value that the sum has at each of its steps.
  Value addInvariant(Value value, ArrayRef<AffineExpr> loops) {
    if (value.getParentBlock() != sum.getBlock())
      return value;
    if (auto element = dyn_cast<BlockArgument>(value))
      return addElement(sum, sum.getMatchingOpOperand(element), loops);
    IRMapping mapping;
    for (Value operand : value.getDefiningOp()->getOperands())
      mapping.map(operand, addInvariant(operand, loops));
    e.clone(*value.getDefiningOp(), mapping);
    return mapping.lookup(value);
  }

  /// The element of `input`, inside the epilogue.
  Value addElement(LinalgOp op, OpOperand *input, ArrayRef<AffineExpr> loops) {
    if (Value known = elements.lookup(stripCasts(input->get())))
      return known;
    return op.isScalar(input) ? input->get() : addExtra(read(op, input, loops));
  }

  Value addExtra(const Input &input) {
    inputs.push_back(lookThroughProducers(input, /*allowExtension=*/false));
    return epilogue->addArgument(getElementTypeOrSelf(input.tensor),
                                 e.getLoc());
  }

  /// The sum starts from zero, so any other initial value is added after it.
  Value addInitialValue(Value total) {
    Value init = stripCasts(sum.getDpsInits().front());
    Value filled = matchFill(init);
    if (matchPattern(filled ? filled : init, m_AnyZeroFloat()) ||
        matchPattern(filled ? filled : init, m_Zero()))
      return total;
    Value initial = addExtra({init, resultPosition});
    if (total.getType().isInteger())
      return arith::AddIOp::create(e, total, initial);
    return arith::AddFOp::create(e, total, initial);
  }

  void addToEpilogue(LinalgOp user) {
    SmallVector<AffineExpr> loops = getLoopsAt(user, resultPosition);
    IRMapping mapping;
    for (OpOperand *input : getReadOperands(user))
      mapping.map(user.getMatchingBlockArgument(input),
                  addElement(user, input, loops));
    for (Operation &op : user.getBlock()->without_terminator())
      e.clone(op, mapping);
    elements[user->getResult(0)] = mapping.lookupOrDefault(getYielded(user));
  }

  LinalgOp sum;
  /// The left factor and the right one.
  std::array<Term, 2> terms;
  std::optional<PackedFields> fields;
  /// The sum and its epilogue. The kernel gives the result of the last.
  SmallVector<Operation *> steps;
  Emitter e;
  unsigned rank;
  SmallVector<AffineExpr> resultPosition;
  Value depth;
  SmallVector<Input, 3> inputs;
  SmallVector<Value> symbols;
  std::unique_ptr<Block> epilogue = std::make_unique<Block>();
  /// For the result of each step, its element inside the epilogue.
  DenseMap<Value, Value> elements;
};

struct FormContractionsPass
    : mp::impl::FormContractionsPassBase<FormContractionsPass> {
  using FormContractionsPassBase::FormContractionsPassBase;

  void runOnOperation() override {
    resolveSizes(getOperation());
    SmallVector<LinalgOp> sums;
    getOperation().walk([&](LinalgOp op) {
      if (matchSumOfProducts(op, fixedOrders))
        sums.push_back(op);
    });
    for (LinalgOp sum : sums) {
      if (auto terms = matchSumOfProducts(sum, fixedOrders))
        ContractionBuilder(sum, *terms).replace();
    }
    resolveSizes(getOperation());
  }
};

} // namespace
