// The mp-form-contractions pass. It fuses a sum of products with the ops that
// only move or extend its operands, and with its elementwise consumers.
//
//   %t = linalg.transpose ins(%b) permutation = [1, 0]
//   %c = linalg.matmul ins(%a, %t) outs(%zeros)
//   %r = linalg.generic ins(%c, %bias)   r[m, n] = c[m, n] + bias[n]
//
// becomes, in short,
//
//   %r = mpk.contract ins(%a, %b, %bias)   read at [m, k], [n, k] and [n]
//   ^epilogue(%acc, %bias_n):
//     mpk.yield (%acc + %bias_n)

#include "mp/Codegen/Passes.h"

#include "ContractionForm.h"
#include "Unpacking.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Gather.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Support/Bits.h"
#include "mp/Support/Walk.h"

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

/// Returns `sum` and the longest run of its consumers, casts included, that can
/// be its epilogue. Only the result of the last may have uses outside the run.
static SmallVector<Operation *> findEpilogue(LinalgOp sum) {
  SetVector<Operation *> steps;
  steps.insert(sum);
  auto isInside = [&](Value value) {
    return steps.contains(value.getDefiningOp());
  };
  size_t longest = 1, numOutsideUses = sum->getResult(0).getNumUses();
  int64_t distance = 0;
  for (Operation *op = sum->getNextNode(); op && ++distance <= kFusionReach;
       op = op->getNextNode()) {
    size_t numReads = llvm::count_if(op->getOperands(), isInside);
    if (numReads == 0)
      continue;
    bool isCast = isa<tensor::CastOp>(op) &&
                  isa<RankedTensorType>(op->getResult(0).getType());
    if (!isCast && !fitsEpilogue(dyn_cast<LinalgOp>(op), isInside))
      break;
    steps.insert(op);
    if (!isCast && numOutsideUses == numReads)
      longest = steps.size();
    numOutsideUses = numOutsideUses - numReads + op->getResult(0).getNumUses();
    distance = 0;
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
  ContractionBuilder(LinalgOp sum, std::array<ContractionOperand, 2> matched)
      : sum(sum), operands(matched), steps(findEpilogue(sum)), e(sum),
        rank(getResultMap(sum).getNumResults()) {
    for (unsigned dim = 0; dim < rank; ++dim)
      resultPosition.push_back(e.getAffineDimExpr(dim));
    SmallVector<AffineExpr> loops = getLoopsAt(sum, resultPosition);
    auto *reduction = llvm::find(loops, AffineExpr());
    *reduction = e.getAffineDimExpr(rank);
    sizeOfK = e.index(
        sum.createLoopRanges(e, e.getLoc())[reduction - loops.begin()].size);

    for (const ContractionOperand &operand : operands)
      inputs.push_back(lookThroughProducers(read(sum, operand.input, loops),
                                            /*allowExtension=*/true));
    // Back ends put the last dimension of the result into vector lanes, and
    // expect the operand that varies along it on the right.
    if (rank > 0 && inputs[0].uses(rank - 1) && !inputs[1].uses(rank - 1)) {
      std::swap(inputs[0], inputs[1]);
      std::swap(operands[0], operands[1]);
    }
    readPackedInPlace();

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
        e, type, tensors, dest, sizeOfK, symbols, e.getAffineMapArrayAttr(maps),
        mayReassociate(sum), operands[0].isUnsigned, operands[1].isUnsigned,
        /*field_bits=*/nullptr, /*scale_group=*/nullptr,
        /*mirrored_from=*/nullptr);
    if (unpacking) {
      op.setFieldBits(unpacking->bits);
      op.setScaleGroup(unpacking->scaleGroup);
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

  /// If the right operand is unpacked from i32s, reads those instead.
  void readPackedInPlace() {
    Input &rhs = inputs[ContractOp::kRhs];
    auto producer = rhs.tensor.getDefiningOp<LinalgOp>();
    if (rank == 0 || inputs[ContractOp::kLhs].uses(rank - 1) ||
        !isPointwise(producer))
      return;
    auto matched =
        matchUnpacking(producer, stripFloatExtensions(getYielded(producer)));
    SmallVector<AffineExpr> loops = getLoopsAt(producer, rhs.position);
    AffineExpr n = resultPosition.back(), k = e.getAffineDimExpr(rank);
    if (!matched || loops[matched->n] != n || loops[matched->k] != k)
      return;
    unpacking = matched;
    rhs = {unpacking->packed, Unpacking::locate(n, k, 32 / unpacking->bits)};
    if (unpacking->scales)
      inputs.push_back(
          {unpacking->scales, Unpacking::locate(n, k, unpacking->scaleGroup)});
  }

  /// sum (a - za) (b - zb) = sum a b - za sum b - zb (sum a - K za), which
  /// also holds where the terms wrap.
  Value correctForZeroPoints(Value products, ArrayRef<AffineExpr> loops) {
    Bits total(e, products);
    Bits lhsSum(e, epilogue->addArgument(products.getType(), e.getLoc()));
    Bits rhsSum(e, epilogue->addArgument(products.getType(), e.getLoc()));
    if (operands[0].zeroPoint) {
      Bits zero(e, addInvariant(operands[0].zeroPoint, loops));
      total = total - zero * rhsSum;
      if (operands[1].zeroPoint)
        lhsSum = lhsSum - zero * Bits(e, arith::IndexCastOp::create(
                                             e, products.getType(), sizeOfK));
    }
    if (operands[1].zeroPoint)
      total =
          total - Bits(e, addInvariant(operands[1].zeroPoint, loops)) * lhsSum;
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
    return add(e, total, addExtra({init, resultPosition}));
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
  /// The left operand and the right one.
  std::array<ContractionOperand, 2> operands;
  std::optional<Unpacking> unpacking;
  /// The sum and its epilogue. The kernel gives the result of the last.
  SmallVector<Operation *> steps;
  Emitter e;
  unsigned rank;
  SmallVector<AffineExpr> resultPosition;
  Value sizeOfK;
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
    auto match = [&](LinalgOp op) {
      return matchContractionForm(op, fixedOrders);
    };
    for (LinalgOp sum : collect<LinalgOp>(getOperation(), match))
      if (auto operands = match(sum))
        ContractionBuilder(sum, *operands).replace();
    resolveSizes(getOperation());
  }
};

} // namespace
