//   %g = tensor.expand_shape %codes                    [N, K / 32, 32]
//   %d = linalg.generic ins(%g, %scales)               sitofp(code) * scale
//   %w = tensor.collapse_shape %d                      [N, K]
//
// as the right operand of a contraction becomes
//
//   rhs { ^(%code, %scale): ... }     %codes at [n, k], %scales at [n, k / 32]

#include "Prologues.h"

#include "mp/Analysis/Sums/SumOfProducts.h"
#include "mp/Codegen/Utils/Contraction/Prologue.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Storage.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;
using llvm::createStringError;

/// An operand is packed again for every few hundred rows or columns, so this
/// many vector instructions add a few percent to the product.
constexpr int64_t kMostCost = 16;
/// The widest vector of f32.
constexpr int64_t kLanes = 16;

Value Draft::addInput(const Input &input, Location loc) {
  inputs.push_back(input);
  return body->addArgument(getElementTypeOrSelf(input.tensor), loc);
}

static int64_t estimateCost(Operation &op) {
  if (isa<arith::ConstantOp>(op))
    return 0;
  if (isa<math::AbsFOp, math::AbsIOp, math::FmaOp, math::RoundEvenOp,
          math::FloorOp, math::CeilOp>(op))
    return 1;
  if (isa<arith::DivFOp, math::SqrtOp>(op))
    return kMostCost / 2;
  return isa<math::MathDialect>(op.getDialect()) || isa<arith::RemFOp>(op)
             ? kMostCost + 1
             : 1;
}

static int64_t countBits(Value tensor) {
  return 8 * getByteSize(getElementTypeOrSelf(tensor));
}

namespace {
class PrologueBuilder {
public:
  PrologueBuilder(InputReader &reader, Operation *sum)
      : reader(reader), sum(sum), e(sum) {
    e.setInsertionPointToEnd(draft.body.get());
  }

  /// Whether the op that computes `input` can join the prologue.
  llvm::Error check(const Input &input) const {
    auto op = input.tensor.getDefiningOp<LinalgOp>();
    int64_t total = cost;
    for (Operation &step : op.getBlock()->without_terminator()) {
      if (!worksOnVectors(step))
        return createStringError("a prologue cannot hold '" +
                                 step.getName().getStringRef() + "'");
      total += estimateCost(step);
    }
    if (llvm::any_of(op.getBlock()->getArgumentTypes(),
                     [](Type type) { return !type.isIntOrFloat(); }))
      return createStringError("it reads elements that are not numbers");
    if (total > kMostCost)
      return createStringError("it costs too much to compute for each block");
    if (input.isShared)
      return createStringError("it has other users");
    if (op->getBlock() != sum->getBlock())
      return createStringError("it lies outside the product's loop or branch");
    return llvm::Error::success();
  }

  /// Emits the op that computes `input`, and those before it that can join.
  Value absorb(const Input &input) {
    auto op = input.tensor.getDefiningOp<LinalgOp>();
    for (Operation &step : op.getBlock()->without_terminator())
      cost += estimateCost(step);
    Position loops = getLoopsAt(op, input.position);
    IRMapping mapping;
    for (OpOperand *operand : op.getDpsInputOperands())
      if (op.payloadUsesValueFromOperand(operand))
        mapping.map(op.getMatchingBlockArgument(operand),
                    op.isScalar(operand)
                        ? operand->get()
                        : compute(InputReader::read(op, operand, loops)));
    for (Operation &step : op.getBlock()->without_terminator())
      e.clone(step, mapping);
    return mapping.lookupOrDefault(getYielded(op));
  }

  /// Ends the prologue. The input that holds the most becomes its first.
  llvm::Error finish(Value result, const Input &operand) {
    YieldOp::create(e, stripFloatExtensions(result));
    if (!isVectorizable(getType()))
      draft.body->back().setOperand(0, result);
    for (Input &input : draft.inputs)
      input = reader.join(reader.split(input, operand));
    // The widest of those that have an element for each k, or else for a few.
    auto rate = [&](const Input &input) -> int64_t {
      std::optional<Repetition> run = getRun(input, reader.k);
      if (!run || run->period > 0 ||
          llvm::any_of(llvm::seq(reader.k), [&](unsigned loop) {
            std::optional<Repetition> own = getRun(input, loop);
            return operand.uses(loop) &&
                   (!input.uses(loop) ||
                    (own && (own->repeats > 1 || own->period > 0)));
          }))
        return 0;
      return 2 * countBits(input.tensor) / run->repeats +
             (run->repeats == 1 ? 128 : 0);
    };
    Input *main =
        llvm::max_element(draft.inputs, [&](const Input &a, const Input &b) {
          return rate(a) < rate(b);
        });
    if (draft.inputs.empty() || rate(*main) == 0)
      return createStringError(
          "none of its inputs can be read as a matrix of the product's shape");
    moveToFront(main - draft.inputs.begin());
    if (!llvm::all_of(draft.inputs,
                      [&](const Input &input) { return hasVectors(input); }))
      return createStringError("its inputs are not contiguous along one loop");
    return llvm::Error::success();
  }

  Type getType() const { return draft.body->back().getOperand(0).getType(); }

  Draft draft;

private:
  Value compute(const Input &read) {
    Input input = reader.undoAll(read, /*allowExtension=*/false);
    if (isPointwise(input.tensor.getDefiningOp<LinalgOp>()) &&
        !llvm::errorToBool(check(input)))
      return absorb(input);
    for (auto [known, element] :
         llvm::zip_equal(draft.inputs, draft.body->getArguments()))
      if (known.tensor == input.tensor && known.position == input.position)
        return element;
    return draft.addInput(input, e.getLoc());
  }

  void moveToFront(unsigned number) {
    Block &body = *draft.body;
    BlockArgument old = body.getArgument(number);
    old.replaceAllUsesWith(
        body.insertArgument(0U, old.getType(), old.getLoc()));
    body.eraseArgument(number + 1);
    std::rotate(draft.inputs.begin(), draft.inputs.begin() + number,
                draft.inputs.begin() + number + 1);
  }

  std::optional<Repetition> getRun(const Input &input, unsigned loop) const {
    return Repetition::match(AffineMap::get(reader.k + 1, reader.symbols.size(),
                                            input.position, sum->getContext()),
                             loop);
  }

  /// Whether a vector of `input` takes few loads, along the loop in which the
  /// first input is contiguous.
  bool hasVectors(const Input &input) const {
    const Input &main = draft.inputs.front();
    return llvm::any_of(llvm::seq(reader.k + 1), [&](unsigned loop) {
      if (!main.position.back().isFunctionOfDim(loop))
        return false;
      std::optional<Repetition> run = getRun(input, loop);
      if (!run)
        return !input.uses(loop);
      // Only along K and N do vectors start at multiples of their width.
      int64_t divisor = std::max(run->repeats, run->period);
      if (divisor > 1 && loop + 1 < reader.k)
        return false;
      return run->repeats % kLanes == 0 ||
             (run->dim + 1 == input.position.size() && kLanes % divisor == 0);
    });
  }

  InputReader &reader;
  Operation *sum;
  Emitter e;
  int64_t cost = 0;
};
} // namespace

/// Whether `tensor` is computed from the result of a reduction, in whose row
/// program that costs no pass over memory.
static bool followsReduction(Value tensor, int64_t &budget) {
  Operation *op = tensor.getDefiningOp();
  auto step = dyn_cast_if_present<LinalgOp>(op);
  if (step && step.getNumReductionLoops() > 0)
    return true;
  if (--budget < 0 ||
      !isa_and_present<LinalgOp, tensor::CastOp, tensor::ExpandShapeOp,
                       tensor::CollapseShapeOp>(op))
    return false;
  return llvm::any_of(op->getOperands(), [&](Value operand) {
    return isa<TensorType>(operand.getType()) &&
           followsReduction(operand, budget);
  });
}

std::optional<Draft> mp::formPrologue(InputReader &reader, const Input &operand,
                                      Operation *sum, Reads limit) {
  // What is only tried must leave no symbols behind.
  size_t numSymbols = reader.symbols.size();
  llvm::scope_exit forget([&] { reader.symbols.truncate(numSymbols); });
  Input root = reader.undoAll(operand, /*allowExtension=*/true);
  auto producer = root.tensor.getDefiningOp<LinalgOp>();
  int64_t budget = 4 * kMostCost;
  if (!isPointwise(producer) || matchFill(root.tensor) ||
      followsReduction(root.tensor, budget))
    return std::nullopt;

  PrologueBuilder builder(reader, sum);
  llvm::Error error = builder.check(root);
  if (!error)
    error = builder.finish(builder.absorb(root), operand);
  if (!error) {
    const Input &main = builder.draft.inputs.front();
    bool repeats =
        !llvm::is_contained(main.position, reader.e.getAffineDimExpr(reader.k));
    int64_t excess = countBits(main.tensor) - countBits(root.tensor);
    Reads reads = repeats || excess < 0 ? Reads::Fewer
                  : excess == 0         ? Reads::AsMany
                                        : Reads::Any;
    // The end of a chain that is materialized anyway costs no pass of its own.
    if (main.tensor.getDefiningOp<LinalgOp>())
      limit = Reads::Fewer;
    if (!isVectorizable(builder.getType()))
      error = createStringError("no kernel multiplies its type");
    else if (reads > limit)
      error = createStringError("this product reads it faster than its inputs");
  }
  if (error) {
    // A loop over tiles, as in attention, keeps them in the cache.
    std::string reason = toString(std::move(error));
    if (!sum->getParentOfType<LoopLikeOpInterface>())
      emitRemark(producer.getLoc(), "this operand of a contraction is "
                                    "materialized, as ")
          << reason;
    return std::nullopt;
  }
  forget.release();
  return std::move(builder.draft);
}
