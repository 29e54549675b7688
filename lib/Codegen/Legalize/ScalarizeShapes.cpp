// The mp-scalarize-shapes pass.
//
//   %a = tensor.from_elements %n : tensor<1xi64>
//   %shape = tensor.concat dim(0) %a, %b
//   %size = tensor.extract %shape[%c0]
//
// gives the users of %size the scalar %n, which a plan can compute.

#include "mp/Codegen/Passes.h"

#include "mp/Support/Emitter.h"
#include "mp/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_SCALARIZESHAPESPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// The most elements of a tensor, and iterations of an op, that are written
/// out: a low and a high padding for each dimension of the largest rank.
constexpr int64_t kMaxElements = 64;

using Position = SmallVector<int64_t>;

static bool isSmall(ArrayRef<int64_t> shape) {
  int64_t count = 1;
  return llvm::all_of(shape, [&](int64_t size) {
    return size > 0 && size <= kMaxElements && (count *= size) <= kMaxElements;
  });
}

static void forEachPosition(ArrayRef<int64_t> shape,
                            function_ref<void(const Position &)> body) {
  for (int64_t flat = 0; flat < computeProduct(shape); ++flat)
    body(delinearize(flat, computeStrides(shape)));
}

namespace {

/// Knows the elements of small tensors that are made of scalars. Ops must come
/// in the order in which they run, and have been guarded.
class Scalarizer {
public:
  void visit(Operation *op) {
    if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
      if (Value element = read(extract))
        extract.replaceAllUsesWith(element);
      return;
    }
    if (op->getNumResults() != 1)
      return;
    auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
    if (!type || !isSmall(type.getShape()))
      return;
    Emitter e(op);
    e.setInsertionPointAfter(op);
    Elements made(type.getNumElements());
    auto set = [&](ArrayRef<int64_t> position, Value element) {
      made[linearize(position, computeStrides(type.getShape()))] = element;
    };
    TypeSwitch<Operation *>(op)
        .Case([&](tensor::FromElementsOp from) { made = from.getElements(); })
        .Case(
            [&](tensor::SplatOp splat) { llvm::fill(made, splat.getInput()); })
        .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
            [&](Operation *reshape) { copy(reshape->getOperand(0), made); })
        .Case([&](arith::ConstantOp constant) {
          if (auto values = dyn_cast<DenseElementsAttr>(constant.getValue());
              values && type.getElementType().isIntOrIndexOrFloat())
            for (auto [element, value] :
                 llvm::zip(made, values.getValues<TypedAttr>()))
              element = arith::ConstantOp::create(e, value);
        })
        .Case([&](tensor::InsertOp insert) {
          if (auto position = getPosition(insert.getIndices(), type)) {
            copy(insert.getDest(), made);
            set(*position, insert.getScalar());
          }
        })
        .Case([&](tensor::ExtractSliceOp slice) {
          forEachInSlice(slice, slice.getSourceType(),
                         [&](int64_t flat, const Position &at) {
                           made[flat] = get(slice.getSource(), at);
                         });
        })
        .Case([&](tensor::InsertSliceOp slice) {
          Elements source = elements.lookup(slice.getSource());
          copy(slice.getDest(), made);
          if (source.empty() ||
              !forEachInSlice(slice, type,
                              [&](int64_t flat, const Position &at) {
                                set(at, source[flat]);
                              }))
            llvm::fill(made, Value());
        })
        .Case([&](tensor::ConcatOp concat) {
          int64_t offset = 0;
          for (Value input : concat.getInputs()) {
            auto part = cast<RankedTensorType>(input.getType());
            if (!part.hasStaticShape())
              return;
            forEachPosition(part.getShape(), [&](Position at) {
              Value element = get(input, at);
              at[concat.getDim()] += offset;
              set(at, element);
            });
            offset += part.getDimSize(concat.getDim());
          }
        })
        .Case([&](tensor::GenerateOp generate) {
          forEachPosition(type.getShape(), [&](const Position &at) {
            set(at, runAt(e, generate.getBody().front(), at));
          });
        })
        .Case([&](tensor::PadOp pad) {
          auto low = getConstantIntValues(pad.getMixedLowPad());
          if (!low || !pad.getSourceType().hasStaticShape())
            return;
          forEachPosition(type.getShape(), [&](const Position &at) {
            Position from = at;
            for (auto [index, before] : llvm::zip_equal(from, *low))
              index -= before;
            set(at, isInside(from, pad.getSourceType())
                        ? get(pad.getSource(), from)
                        : runAt(e, *pad.getBody(), at));
          });
        })
        .Case([&](linalg::LinalgOp linalg) { unroll(e, linalg, made); });
    if (llvm::any_of(made, [](Value element) { return !!element; }))
      elements[op->getResult(0)] = std::move(made);
  }

private:
  /// In row-major order. One that is not known is null.
  using Elements = SmallVector<Value>;

  void copy(Value tensor, Elements &into) const {
    if (Elements known = elements.lookup(tensor); known.size() == into.size())
      into = known;
  }

  static bool isInside(ArrayRef<int64_t> position, ShapedType type) {
    return type.hasStaticShape() &&
           llvm::all_of(llvm::zip_equal(position, type.getShape()),
                        [](auto it) {
                          auto [index, size] = it;
                          return index >= 0 && index < size;
                        });
  }

  static std::optional<Position> getPosition(ValueRange indices,
                                             ShapedType type) {
    auto position = getConstantIntValues(getAsOpFoldResult(indices));
    return position && isInside(*position, type) ? position : std::nullopt;
  }

  Value get(Value tensor, ArrayRef<int64_t> position) const {
    auto known = elements.find(tensor);
    auto type = cast<ShapedType>(tensor.getType());
    if (known == elements.end() || !isInside(position, type))
      return nullptr;
    return known->second[linearize(position, computeStrides(type.getShape()))];
  }

  Value read(tensor::ExtractOp extract) const {
    auto position =
        getPosition(extract.getIndices(), extract.getTensor().getType());
    if (position)
      return get(extract.getTensor(), *position);
    // A guard has checked a position that is not constant. In a loop, a load is
    // cheaper than this choice.
    Elements all = elements.lookup(extract.getTensor());
    if (all.empty() || llvm::is_contained(all, Value()) ||
        !extract.getType().isIntOrIndex() ||
        extract->getParentOfType<LoopLikeOpInterface>())
      return nullptr;
    Emitter e(extract);
    Index flat = e.index(0);
    for (auto [index, size] : llvm::zip_equal(
             extract.getIndices(), extract.getTensor().getType().getShape()))
      flat = flat * size + e.index(index);
    Value chosen = all.front();
    for (int64_t i = 1; i < std::ssize(all); ++i)
      chosen = e.where(equal(flat, i), all[i], chosen);
    return chosen;
  }

  /// Calls `body` with the number of each element of the slice, and its place
  /// in the `whole`. False if those are not known.
  static bool
  forEachInSlice(OffsetSizeAndStrideOpInterface slice, ShapedType whole,
                 function_ref<void(int64_t, const Position &)> body) {
    auto offsets = getConstantIntValues(slice.getMixedOffsets());
    auto strides = getConstantIntValues(slice.getMixedStrides());
    if (!offsets || !strides || !isSmall(slice.getStaticSizes()))
      return false;
    int64_t flat = 0;
    forEachPosition(slice.getStaticSizes(), [&](Position at) {
      for (auto [index, offset, stride] : llvm::zip(at, *offsets, *strides))
        index = offset + index * stride;
      if (isInside(at, whole))
        body(flat, at);
      ++flat;
    });
    return true;
  }

  /// Runs the iterations of `op` one by one. Its guards stay in it.
  void unroll(Emitter &e, linalg::LinalgOp op, Elements &made) {
    SmallVector<int64_t> sizes = op.getStaticLoopRanges();
    if (!op.hasPureTensorSemantics() || !isSmall(sizes))
      return;
    OpOperand *dest = op.getDpsInitOperand(0);
    copy(dest->get(), made);
    bool isKnown = true;
    forEachPosition(sizes, [&](const Position &point) {
      Position at = op.getMatchingIndexingMap(dest).compose(point);
      isKnown &= isInside(at, cast<ShapedType>(dest->get().getType()));
      if (!isKnown)
        return;
      Value &element = made[linearize(at, computeStrides(op.getShape(dest)))];
      element = runBody(e, op, point, element);
    });
    if (!isKnown)
      llvm::fill(made, Value());
  }

  Value runBody(Emitter &e, linalg::LinalgOp op, ArrayRef<int64_t> point,
                Value before) {
    IRMapping mapping;
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
      if (!op.payloadUsesValueFromOperand(operand))
        continue;
      Value element =
          op.isDpsInit(operand) ? before
          : op.isScalar(operand)
              ? operand->get()
              : get(operand->get(),
                    op.getMatchingIndexingMap(operand).compose(point));
      if (!element)
        return nullptr;
      mapping.map(op.getMatchingBlockArgument(operand), element);
    }
    return run(e, *op.getBlock(), mapping, point);
  }

  /// For a body whose arguments are a position.
  Value runAt(Emitter &e, Block &body, ArrayRef<int64_t> position) {
    IRMapping mapping;
    for (auto [argument, index] : llvm::zip(body.getArguments(), position))
      mapping.map(argument, Value(e.index(index)));
    return run(e, body, mapping, position);
  }

  Value run(Emitter &e, Block &body, IRMapping &mapping,
            ArrayRef<int64_t> point) {
    for (Operation &inner : body.without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
        mapping.map(index.getResult(), Value(e.index(point[index.getDim()])));
      } else if (!isa<cf::AssertOp>(inner)) {
        if (inner.getNumRegions() > 0 || !isMemoryEffectFree(&inner))
          return nullptr;
        Operation *clone = e.clone(inner, mapping);
        SmallVector<Value> simpler;
        if (auto extract = dyn_cast<tensor::ExtractOp>(clone)) {
          if (!simpler.emplace_back(read(extract)))
            return nullptr;
        } else {
          (void)e.tryFold(clone, simpler);
        }
        mapping.map(inner.getResults(), simpler);
      }
    }
    return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
  }

  DenseMap<Value, Elements> elements;
};

struct ScalarizeShapesPass
    : mp::impl::ScalarizeShapesPassBase<ScalarizeShapesPass> {
  void runOnOperation() override {
    // Only the tensors from which a scalar is read outside linalg.
    SetVector<Operation *> wanted;
    getOperation().walk([&](tensor::ExtractOp extract) {
      if (!extract->getParentOfType<linalg::LinalgOp>())
        wanted.insert(extract);
    });
    for (size_t i = 0; i < wanted.size(); ++i)
      wanted[i]->walk([&](Operation *op) {
        for (Value operand : op->getOperands())
          if (auto type = dyn_cast<RankedTensorType>(operand.getType());
              type && isSmall(type.getShape()) && operand.getDefiningOp())
            wanted.insert(operand.getDefiningOp());
      });

    auto isWanted = [&](Operation *op) { return wanted.contains(op); };
    Scalarizer scalarizer;
    for (Operation *op : collect(getOperation(), isWanted))
      scalarizer.visit(op);
  }
};

} // namespace
