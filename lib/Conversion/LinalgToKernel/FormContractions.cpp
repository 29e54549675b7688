// The mp-form-contractions pass. It fuses a sum of products with the ops that
// move, pad or cheaply compute its operands, and with its elementwise
// consumers.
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
#include "Operands/Prologues.h"
#include "Operands/Unpacking.h"
#include "Operands/Windows.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Support/Bits.h"
#include "mp/Support/Walk.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::mp {
#define GEN_PASS_DEF_FORMCONTRACTIONSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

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
/// With `mayJoin`, the run may also join dimensions, such as those of groups.
static SmallVector<Operation *> findEpilogue(LinalgOp sum, bool mayJoin) {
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
    bool joins = mayJoin && isa<tensor::CollapseShapeOp>(op);
    if (!isCast && !joins && !fitsEpilogue(dyn_cast<LinalgOp>(op), isInside))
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

/// Gathers the ops around one sum of products into an `mpk.contract`.
class ContractionBuilder {
public:
  ContractionBuilder(LinalgOp sum, std::array<ContractionOperand, 2> matched,
                     std::optional<Window> window, bool fixedOrders)
      : sum(sum), operands(matched), window(std::move(window)),
        steps(findEpilogue(sum, /*mayJoin=*/this->window.has_value())),
        reader(steps.back()), e(sum), fixedOrders(fixedOrders) {
    assignLoops();
    this->window ? readImageAndFilter() : readMatrices();

    e.setInsertionPointToEnd(epilogue.body.get());
    Type acc = getYielded(sum).getType();
    Value total = epilogue.body->addArgument(acc, e.getLoc());
    if (acc.isInteger())
      total = correctForZeroPoints(total);
    results[sum->getResult(0)] = {
        nullptr,
        InputReader::read(sum, sum.getDpsInitOperand(0), loops).position,
        reader.e.dims(sum.getDpsInits().front())};
    total = addInitialValue(total);
    results[sum->getResult(0)].element = total;
    for (Operation *step : llvm::drop_begin(steps)) {
      if (auto user = dyn_cast<LinalgOp>(step))
        addToEpilogue(user);
      else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(step))
        addToEpilogue(collapse);
    }
    YieldOp::create(e, results[steps.back()->getResult(0)].element);
  }

  void replace() {
    e.setInsertionPoint(steps.back());
    Value result = steps.back()->getResult(0);
    auto type = cast<RankedTensorType>(result.getType());
    SmallVector<Index> sizes;
    for (auto [dim, size] : llvm::enumerate(results[result].sizes))
      if (type.isDynamicDim(dim))
        sizes.push_back(size);
    Value dest = tensor::EmptyOp::create(e, type, toValues(sizes));

    for (std::optional<Draft> &prologue : prologues)
      if (prologue)
        llvm::append_range(inputs, llvm::drop_begin(prologue->inputs));
    llvm::append_range(inputs, epilogue.inputs);
    auto toMap = [&](size_t numLoops, ArrayRef<AffineExpr> position) {
      return AffineMap::get(numLoops, reader.symbols.size(), position,
                            e.getContext());
    };
    SmallVector<Value> tensors;
    SmallVector<AffineMap> maps;
    for (const Input &input : inputs) {
      size_t numTaps = window && maps.empty() ? window->taps.size() : 0;
      tensors.push_back(input.tensor);
      maps.push_back(toMap(rank + 1 + numTaps, input.position));
    }
    auto op = ContractOp::create(
        e, type, tensors, dest, sizeOfK, reader.symbols, padding,
        e.getAffineMapArrayAttr(maps), /*dest_map=*/nullptr,
        /*loop_sizes=*/nullptr, mayReassociate(sum), operands[0].isUnsigned,
        operands[1].isUnsigned, /*field_bits=*/nullptr, /*scale_group=*/nullptr,
        /*mirrored_from=*/nullptr);
    if (window) {
      op.setDestMap(toMap(rank, results[result].position));
      op.setLoopSizes(toMap(0, loopSizes));
    }
    if (unpacking) {
      op.setFieldBits(unpacking->bits);
      op.setScaleGroup(unpacking->scaleGroup);
    }
    op.getEpilogue().push_back(epilogue.body.release());
    op.getLhsPrologue().push_back(takePrologue(ContractOp::kLhs));
    op.getRhsPrologue().push_back(takePrologue(ContractOp::kRhs));
    copyContractionHints(sum, op);
    result.replaceAllUsesWith(op.getResult());

    // Dead ops would count as users of the sums that are still to come.
    for (Operation *step : llvm::reverse(steps))
      step->erase();
  }

private:
  /// What the epilogue knows of the result of one of its steps.
  struct Result {
    Value element;
    Position position;
    SmallVector<Index> sizes;
  };

  Block *takePrologue(unsigned side) {
    if (!prologues[side]) {
      Draft &identity = prologues[side].emplace();
      e.setInsertionPointToEnd(identity.body.get());
      YieldOp::create(e, identity.addInput(inputs[side], e.getLoc()));
    }
    return prologues[side]->body.release();
  }

  void assignLoops() {
    SmallVector<Range> ranges = sum.createLoopRanges(reader.e, e.getLoc());
    SmallVector<int64_t> known = sum.getStaticLoopRanges();
    auto getSize = [&](unsigned loop) {
      return ShapedType::isStatic(known[loop])
                 ? reader.e.index(known[loop])
                 : reader.e.index(ranges[loop].size);
    };
    SmallVector<unsigned> taps = getTapLoops(sum);
    rank = reader.k =
        window ? window->getRank() : getResultMap(sum).getNumResults();
    Index size = reader.e.index(1);
    for (unsigned tap : taps)
      size = size * getSize(tap);
    sizeOfK = size;
    if (window || taps.size() > 1)
      reader.tapSizes = llvm::map_to_vector(taps, getSize);

    if (window) {
      loops = window->getLoops(sum);
      for (unsigned loop : llvm::concat<unsigned>(window->batch, window->rows))
        loopSizes.push_back(reader.toExpr(getSize(loop)));
      loopSizes.push_back(reader.toExpr(
          window->column ? getSize(*window->column) : reader.e.index(1)));
      for (Index tapSize : reader.tapSizes)
        loopSizes.push_back(reader.toExpr(tapSize));
      return;
    }
    loops = getLoopsAt(sum, e.getMultiDimIdentityMap(rank).getResults());
    for (auto [i, tap] : llvm::enumerate(taps))
      loops[tap] = e.getAffineDimExpr(taps.size() > 1 ? rank + 1 + i : rank);
    llvm::replace(loops, AffineExpr(), e.getAffineConstantExpr(0));
  }

  Input readOperand(unsigned side) const {
    return InputReader::read(sum, operands[side].input, loops);
  }

  void readMatrices() {
    for (unsigned side : {0, 1})
      inputs.push_back(
          reader.undoMoves(readOperand(side), /*allowExtension=*/true));
    // Back ends put the last dimension of the result into vector lanes, and
    // expect the operand that varies along it on the right.
    if (rank > 0 && inputs[0].uses(rank - 1) && !inputs[1].uses(rank - 1)) {
      std::swap(inputs[0], inputs[1]);
      std::swap(operands[0], operands[1]);
    }
    if (!reader.tapSizes.empty()) {
      inputs = {reader.join(inputs[0]), reader.join(inputs[1])};
      return;
    }
    if (rank > 0 && !inputs[ContractOp::kLhs].uses(rank - 1))
      readPackedInPlace();
    // Batches of small products, and dot products, have kernels that take no
    // prologue. A GPU would lose its asynchronous copies.
    auto isShared = [&](unsigned loop) {
      return inputs[0].uses(loop) && inputs[1].uses(loop);
    };
    bool fusesAny = fixedOrders && rank > 1 &&
                    llvm::none_of(llvm::seq(rank), isShared) &&
                    !sum->getParentOfType<LoopLikeOpInterface>();
    // The right operand is packed four times as often as the left.
    addPrologue(ContractOp::kLhs, fusesAny ? Reads::Any : Reads::Fewer);
    addPrologue(ContractOp::kRhs, fusesAny ? Reads::AsMany : Reads::Fewer);
  }

  void readImageAndFilter() {
    if (window->image != 0)
      std::swap(operands[0], operands[1]);
    Window::Image image = window->readImage(reader, readOperand(0));
    padding = image.padding;
    inputs = {image.input,
              reader.undoAll(readOperand(1), /*allowExtension=*/true)};
    bool centers = window->isDepthwise && getYielded(sum).getType().isInteger();
    if (!centers || !operands[1].zeroPoint) {
      readPackedInPlace();
      addPrologue(ContractOp::kRhs, fixedOrders ? Reads::AsMany : Reads::Fewer);
    }
    if (!unpacking && !prologues[1])
      inputs[1] = reader.join(reader.transposeIfScattered(inputs[1]));
    for (unsigned side : {0, 1})
      if (centers && operands[side].zeroPoint)
        subtractZeroPoint(side);
  }

  void addPrologue(unsigned side, Reads limit) {
    if (side == ContractOp::kRhs && unpacking)
      return;
    prologues[side] = formPrologue(reader, inputs[side], sum, limit);
    if (prologues[side])
      inputs[side] = prologues[side]->inputs.front();
  }

  /// A depthwise convolution reuses no sum of an operand, so it is no cheaper
  /// to correct for a zero point in the epilogue.
  void subtractZeroPoint(unsigned side) {
    Draft &prologue = prologues[side].emplace();
    ContractionOperand &operand = operands[side];
    e.setInsertionPointToEnd(prologue.body.get());
    Bits element(e,
                 widenInteger(e, prologue.addInput(inputs[side], e.getLoc()),
                              getYielded(sum).getType(), operand.isUnsigned));
    YieldOp::create(
        e, Value(element - Bits(e, addInvariant(operand.zeroPoint, prologue))));
    operand = {operand.input};
  }

  /// If the right operand is unpacked from i32s, reads those instead.
  void readPackedInPlace() {
    Input &rhs = inputs[ContractOp::kRhs];
    auto producer = rhs.tensor.getDefiningOp<LinalgOp>();
    if (!isPointwise(producer))
      return;
    auto matched =
        matchUnpacking(producer, stripFloatExtensions(getYielded(producer)));
    Position own = getLoopsAt(producer, rhs.position);
    AffineExpr n = e.getAffineDimExpr(rank - 1), k = e.getAffineDimExpr(rank);
    if (!matched || own[matched->n] != n || own[matched->k] != k)
      return;
    unpacking = matched;
    rhs = {unpacking->packed, Unpacking::locate(n, k, 32 / unpacking->bits)};
    if (unpacking->scales)
      inputs.push_back(
          {unpacking->scales, Unpacking::locate(n, k, unpacking->scaleGroup)});
  }

  /// sum (a - za) (b - zb) = sum a b - za sum b - zb (sum a - K za), which
  /// also holds where the terms wrap.
  Value correctForZeroPoints(Value products) {
    Type type = products.getType();
    Bits total(e, products);
    Bits lhsSum(e, epilogue.body->addArgument(type, e.getLoc()));
    Bits rhsSum(e, epilogue.body->addArgument(type, e.getLoc()));
    if (operands[0].zeroPoint) {
      Bits zero(e, addInvariant(operands[0].zeroPoint, epilogue));
      total = total - zero * rhsSum;
      if (operands[1].zeroPoint)
        lhsSum = lhsSum -
                 zero * Bits(e, arith::IndexCastOp::create(e, type, sizeOfK));
    }
    if (operands[1].zeroPoint)
      total = total -
              Bits(e, addInvariant(operands[1].zeroPoint, epilogue)) * lhsSum;
    return total;
  }

  /// Computes in `draft` a value that the sum has at each of its steps.
  Value addInvariant(Value value, Draft &draft) {
    if (value.getParentBlock() != sum.getBlock())
      return value;
    if (auto element = dyn_cast<BlockArgument>(value))
      return addElement(sum, sum.getMatchingOpOperand(element), loops, draft);
    IRMapping mapping;
    for (Value operand : value.getDefiningOp()->getOperands())
      mapping.map(operand, addInvariant(operand, draft));
    e.clone(*value.getDefiningOp(), mapping);
    return mapping.lookup(value);
  }

  /// The element of `operand`, inside `draft`.
  Value addElement(LinalgOp op, OpOperand *operand, ArrayRef<AffineExpr> at,
                   Draft &draft) {
    if (Value known = results.lookup(stripCasts(operand->get())).element)
      return known;
    if (op.isScalar(operand))
      return operand->get();
    Input input = reader.undoMoves(InputReader::read(op, operand, at),
                                   /*allowExtension=*/false);
    // The bias of groups is a broadcast that has been reshaped.
    if (window && input.tensor.getDefiningOp<tensor::ExpandShapeOp>())
      input = reader.undoMoves(*reader.undoReshape(input),
                               /*allowExtension=*/false);
    return draft.addInput(input, e.getLoc());
  }

  /// The sum starts from zero, so any other initial value is added after it.
  Value addInitialValue(Value total) {
    Input source = {stripCasts(sum.getDpsInits().front()), {}};
    while (auto expand = source.tensor.getDefiningOp<tensor::ExpandShapeOp>())
      source.tensor = stripCasts(expand.getSrc());
    Value filled = matchFill(source.tensor);
    if (matchPattern(filled ? filled : source.tensor, m_AnyZeroFloat()) ||
        matchPattern(filled ? filled : source.tensor, m_Zero()))
      return total;
    return add(e, total,
               addElement(sum, sum.getDpsInitOperand(0), loops, epilogue));
  }

  void addToEpilogue(LinalgOp user) {
    SmallVector<OpOperand *> read = getReadOperands(user);
    Result result;
    for (OpOperand *input : read)
      if (!result.element)
        result = results.lookup(stripCasts(input->get()));
    Position at = getLoopsAt(user, result.position);
    IRMapping mapping;
    for (OpOperand *input : read)
      mapping.map(user.getMatchingBlockArgument(input),
                  addElement(user, input, at, epilogue));
    for (Operation &op : user.getBlock()->without_terminator())
      e.clone(op, mapping);
    result.element = mapping.lookupOrDefault(getYielded(user));
    results[user->getResult(0)] = result;
  }

  void addToEpilogue(tensor::CollapseShapeOp collapse) {
    Result source = results.lookup(stripCasts(collapse.getSrc()));
    Result &result = results[collapse] = {source.element, {}, {}};
    for (const ReassociationIndices &group :
         collapse.getReassociationIndices()) {
      auto sizes = ArrayRef(source.sizes).slice(group.front(), group.size());
      result.position.push_back(reader.linearize(
          ArrayRef(source.position).slice(group.front(), group.size()), sizes));
      result.sizes.push_back(reader.e.index(1));
      for (Index size : sizes)
        result.sizes.back() = result.sizes.back() * size;
    }
  }

  LinalgOp sum;
  /// The left operand and the right one.
  std::array<ContractionOperand, 2> operands;
  std::optional<Window> window;
  /// The sum and its epilogue. The kernel gives the result of the last.
  SmallVector<Operation *> steps;
  InputReader reader;
  Emitter e;
  bool fixedOrders;
  unsigned rank = 0;
  /// The loops of `sum`, in those of the kernel.
  Position loops;
  SmallVector<AffineExpr> loopSizes;
  Value sizeOfK, padding;
  /// The two operands, and any scales.
  SmallVector<Input, 3> inputs;
  std::optional<Unpacking> unpacking;
  std::array<std::optional<Draft>, 2> prologues;
  Draft epilogue;
  DenseMap<Value, Result> results;
};

struct FormContractionsPass
    : mp::impl::FormContractionsPassBase<FormContractionsPass> {
  using FormContractionsPassBase::FormContractionsPassBase;

  void runOnOperation() override {
    resolveSizes(getOperation());
    auto match = [&](LinalgOp op) {
      return matchContractionForm(op, fixedOrders);
    };
    getOperation().walk([&](LinalgOp op) {
      if (!match(op))
        remarkOnMissedContraction(op);
    });
    for (LinalgOp sum : collect<LinalgOp>(getOperation(), match))
      if (auto operands = match(sum))
        ContractionBuilder(sum, *operands, findWindow(sum, *operands),
                           fixedOrders)
            .replace();
    resolveSizes(getOperation());
  }

  /// Without a window, the maps of the kernel divide `k` into the loops.
  std::optional<Window> findWindow(LinalgOp sum,
                                   ArrayRef<ContractionOperand> operands) {
    if (!hasWindow(sum, operands[0].input) &&
        !hasWindow(sum, operands[1].input))
      return std::nullopt;
    llvm::Expected<Window> window = Window::match(sum, operands, fixedOrders);
    if (window)
      return *window;
    if (std::string reason = toString(window.takeError()); !reason.empty())
      emitRemark(sum.getLoc(), "this convolution gathers its image, as ")
          << reason;
    return std::nullopt;
  }
};

} // namespace
