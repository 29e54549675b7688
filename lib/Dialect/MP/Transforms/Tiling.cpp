// TilingInterface for every op that a LoopNest describes. A tile is the same op
// on slices of its operands, and gives the bits that the whole op would.

#include "mp/Transforms/Tiling.h"

#include "LoopNest.h"
#include "mp/Dialect/MP/IR/ConvOperands.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace mlir::mp;

using Sizes = SmallVector<OpFoldResult>;

static Sizes buildResultSizes(OpBuilder &builder, Operation *op) {
  return *reifyShapeOfResult(builder, op, 0);
}

static tensor::ExtractSliceOp buildSlice(Emitter &e, Value tensor,
                                         ArrayRef<OpFoldResult> offsets,
                                         ArrayRef<OpFoldResult> sizes) {
  return tensor::ExtractSliceOp::create(e, tensor, offsets, sizes,
                                        Sizes(sizes.size(), e.getIndexAttr(1)));
}

/// Whether `size` is known to be N of `weights`.
static bool isNumColumns(OpFoldResult size, Value weights) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant == getSizes(weights).front();
  if (auto dim = cast<Value>(size).getDefiningOp<PackedDimOp>())
    return dim.getWeights() == weights && dim.getDimension() == 0;
  auto dim = cast<Value>(size).getDefiningOp<tensor::DimOp>();
  Operation *product = dim ? dim.getSource().getDefiningOp() : nullptr;
  return isa_and_present<LinearOp, QuantizedMatmulOp>(product) &&
         product->getOperand(1) == weights &&
         dim.getConstantIndex() == std::ssize(getSizes(dim.getSource())) - 1;
}

namespace {

class TileBuilder {
public:
  TileBuilder(OpBuilder &builder, Operation *op, ArrayRef<OpFoldResult> offsets,
              ArrayRef<OpFoldResult> sizes)
      : e(op->getLoc(), builder), op(op), nest(op), offsets(offsets),
        sizes(sizes), extents(buildResultSizes(e, op)) {}

  TilingResult build() {
    SmallVector<Value> operands;
    for (OpOperand &operand : op->getOpOperands())
      operands.push_back(slice(operand));
    if (auto conv = dyn_cast<ConvOp>(op))
      operands.front() = sliceWindows(conv);
    SmallVector<int64_t> shape = decomposeMixedValues(sizes).first;
    SmallVector<Type> types;
    for (Value result : op->getResults())
      types.push_back(
          cast<RankedTensorType>(result.getType())
              .clone(ArrayRef(shape).take_front(getSizes(result).size())));
    Operation *tile = clone(e, op, types, operands);
    if (auto conv = dyn_cast<ConvOp>(tile))
      conv.removePaddingAttr();
    return {{tile}, tile->getResults(), slices};
  }

private:
  Value slice(OpOperand &operand) {
    ArrayRef<Subscript> subscripts = nest.operands[operand.getOperandNumber()];
    Value whole = operand.get();
    if (llvm::none_of(subscripts, [](Subscript s) { return s.loop; }))
      return whole;
    auto packed = dyn_cast<PackedType>(whole.getType());
    if (packed) {
      int64_t loop = *subscripts.front().loop;
      if (isZeroInteger(offsets[loop]) && isNumColumns(sizes[loop], whole)) {
        guardExtent(operand, 0, e.index(e.createOrFold<PackedDimOp>(whole, 0)));
        return whole;
      }
      whole = unpack(whole, packed);
    }

    Sizes starts(subscripts.size(), e.getIndexAttr(0));
    Sizes counts = tensor::getMixedSizes(e, e.getLoc(), whole);
    for (auto [dim, subscript] : llvm::enumerate(subscripts)) {
      if (!subscript.loop)
        continue;
      Index own = e.index(counts[dim]);
      guardExtent(operand, dim, own);
      starts[dim] = offsets[*subscript.loop];
      counts[dim] = sizes[*subscript.loop];
      if (subscript.mayBroadcast) {
        Value isOne = equal(own, 1);
        starts[dim] = e.select(isOne, 0, e.index(starts[dim])).getFolded();
        counts[dim] = e.select(isOne, 1, e.index(counts[dim])).getFolded();
      }
    }
    tensor::ExtractSliceOp part = buildSlice(e, whole, starts, counts);
    if (packed)
      return repack(part, packed);
    slices.push_back(part);
    return part;
  }

  /// The part of the padded input that the windows of the tile cover. How much
  /// of it is padding depends on the tile, so the padding becomes an op.
  Value sliceWindows(ConvOp conv) {
    ConvOperands geometry(conv);
    Value input = conv.getInput();
    Sizes starts(geometry.rank, e.getIndexAttr(0)), before = starts,
                                                    after = starts;
    Sizes counts = tensor::getMixedSizes(e, e.getLoc(), input);
    starts.front() = offsets.front();
    counts.front() = sizes.front();
    for (const ConvWindow &w : geometry.getWindows()) {
      Index size = e.index(counts[w.dim]);
      Index start = e.index(offsets[w.dim]) * w.stride - w.padBefore;
      Index length = (e.index(sizes[w.dim]) - 1) * w.stride +
                     e.index(w.getSpan().build(e, e.getLoc()));
      e.guard(start + length <= size + w.padAfter,
              "mp.conv: the kernel does not fit the " + w.name +
                  " of the padded input");
      Index count = length;
      if (w.padBefore > 0 || w.padAfter > 0) {
        Index low = min(max(e.index(0) - start, 0), length);
        start = min(max(start, 0), size);
        count = min(size - start, length - low);
        before[w.dim] = low.getFolded();
        after[w.dim] = (length - low - count).getFolded();
      }
      starts[w.dim] = start.getFolded();
      counts[w.dim] = count.getFolded();
    }
    tensor::ExtractSliceOp part = buildSlice(e, input, starts, counts);
    slices.push_back(part);
    if (!geometry.isPadded())
      return part;
    return tensor::PadOp::create(e, Type(), part, before, after,
                                 buildPaddingValue(e, conv));
  }

  /// The sizes of slices always agree, so a tile cannot detect the mismatched
  /// sizes that the whole op refuses.
  void guardExtent(OpOperand &operand, size_t dim, Index size) {
    Subscript subscript = nest.operands[operand.getOperandNumber()][dim];
    Value fits = equal(size, e.index(extents[*subscript.loop]));
    if (subscript.mayBroadcast)
      fits = e.either(fits, equal(size, 1));
    e.guard(fits, op->getName().getStringRef() + ": dimension " + Twine(dim) +
                      " of operand " + Twine(operand.getOperandNumber()) +
                      " must equal dimension " + Twine(*subscript.loop) +
                      " of the result");
  }

  /// Outside the loops, so that it runs once.
  Value unpack(Value weights, PackedType type) {
    OpBuilder::InsertionGuard guard(e);
    e.setInsertionPointAfterValue(weights);
    return UnpackWeightsOp::create(e, type.getUnpackedType(), weights);
  }

  /// Quantizing again could change a value, so scaled ones are kept as f32.
  Value repack(tensor::ExtractSliceOp part, PackedType type) {
    ArrayRef<int64_t> shape = part.getType().getShape();
    type = type.hasScales()
               ? PackedType::get(e.getContext(), shape, e.getF32Type(),
                                 PanelLayout::Panel16V1, /*isUnsigned=*/false,
                                 PackedType::kNoScales)
               : type.clone(shape);
    return PackWeightsOp::create(e, type, part.getResult());
  }

  Emitter e;
  Operation *op;
  LoopNest nest;
  ArrayRef<OpFoldResult> offsets, sizes;
  Sizes extents;
  SmallVector<Operation *> slices;
};

} // namespace

static SmallVector<Range> buildDomain(OpBuilder &builder, Operation *op) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op);
  Sizes sizes = buildResultSizes(builder, op);
  if (std::optional<int64_t> dim = LoopNest(op).dimOfK)
    sizes.push_back(
        tensor::getMixedSize(builder, op->getLoc(), op->getOperand(0), *dim));
  return llvm::map_to_vector(sizes, [&](OpFoldResult size) {
    return Range{builder.getIndexAttr(0), size, builder.getIndexAttr(1)};
  });
}

/// Where a size is dynamic, this relies on tiles covering their loop: only one
/// that is not split always starts at 0.
static bool coversLoop(Operation *op, const LoopNest &nest, size_t loop,
                       OpFoldResult offset, OpFoldResult size) {
  ArrayRef<int64_t> shape = getSizes(op->getResult(0));
  int64_t extent = loop < shape.size()
                       ? shape[loop]
                       : getSizes(op->getOperand(0))[*nest.dimOfK];
  std::optional<int64_t> constant = getConstantIntValue(size);
  return constant && ShapedType::isStatic(extent) ? *constant == extent
                                                  : isZeroInteger(offset);
}

/// The least tile of the loops that computes a part of a result.
static std::pair<Sizes, Sizes> findEnclosingTile(OpBuilder &builder,
                                                 Operation *op,
                                                 ArrayRef<OpFoldResult> offsets,
                                                 ArrayRef<OpFoldResult> sizes) {
  LoopNest nest(op);
  Sizes starts, counts;
  for (auto [loop, range] : llvm::enumerate(buildDomain(builder, op))) {
    bool isSplit = loop < offsets.size() && nest.obstacles[loop].empty();
    starts.push_back(isSplit ? offsets[loop] : range.offset);
    counts.push_back(isSplit ? sizes[loop] : range.size);
  }
  return {starts, counts};
}

/// A part of a result, cut from the tile that encloses it.
static TilingResult buildResultTile(OpBuilder &builder, Operation *op,
                                    unsigned resultNumber,
                                    ArrayRef<OpFoldResult> offsets,
                                    ArrayRef<OpFoldResult> sizes) {
  auto [starts, counts] = findEnclosingTile(builder, op, offsets, sizes);
  TilingResult tile = TileBuilder(builder, op, starts, counts).build();
  Value result = tile.tiledValues[resultNumber];
  Sizes inside(offsets);
  for (auto [offset, start] : llvm::zip(inside, starts))
    if (offset == start)
      offset = builder.getIndexAttr(0);
  if (!llvm::all_of(inside, isZeroInteger) ||
      sizes != ArrayRef(counts).take_front(sizes.size())) {
    Emitter e(op->getLoc(), builder);
    result = buildSlice(e, result, inside, sizes);
  }
  tile.tiledValues = {result};
  return tile;
}

namespace {
template <typename Op>
struct TilingModel : TilingInterface::ExternalModel<TilingModel<Op>, Op> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return llvm::map_to_vector(LoopNest(op).obstacles, [](StringRef obstacle) {
      return obstacle.empty() ? utils::IteratorType::parallel
                              : utils::IteratorType::reduction;
    });
  }

  SmallVector<Range> getIterationDomain(Operation *op,
                                        OpBuilder &builder) const {
    return buildDomain(builder, op);
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &builder,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes) const {
    LoopNest nest(op);
    for (auto [loop, obstacle] : llvm::enumerate(nest.obstacles))
      if (!obstacle.empty() &&
          !coversLoop(op, nest, loop, offsets[loop], sizes[loop]))
        return op->emitOpError("cannot be tiled along loop ")
               << loop << ": " << obstacle;
    return TileBuilder(builder, op, offsets, sizes).build();
  }

  LogicalResult getResultTilePosition(Operation *op, OpBuilder &,
                                      unsigned resultNumber,
                                      ArrayRef<OpFoldResult> offsets,
                                      ArrayRef<OpFoldResult> sizes,
                                      Sizes &resultOffsets,
                                      Sizes &resultSizes) const {
    size_t rank = getSizes(op->getResult(resultNumber)).size();
    resultOffsets = Sizes(offsets.take_front(rank));
    resultSizes = Sizes(sizes.take_front(rank));
    return success();
  }

  LogicalResult getIterationDomainTileFromResultTile(
      Operation *op, OpBuilder &builder, unsigned,
      ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes,
      SmallVectorImpl<OpFoldResult> &loopOffsets,
      SmallVectorImpl<OpFoldResult> &loopSizes) const {
    std::tie(loopOffsets, loopSizes) =
        findEnclosingTile(builder, op, offsets, sizes);
    return success();
  }

  FailureOr<TilingResult>
  generateResultTileValue(Operation *op, OpBuilder &builder,
                          unsigned resultNumber, ArrayRef<OpFoldResult> offsets,
                          ArrayRef<OpFoldResult> sizes) const {
    return buildResultTile(builder, op, resultNumber, offsets, sizes);
  }
};
} // namespace

template <typename... Ops>
static void attachModels(MLIRContext &context) {
  (Ops::template attachInterface<TilingModel<Ops>>(context), ...);
}

void mp::registerTilingInterfaceModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, MPDialect *) {
    context->loadDialect<cf::ControlFlowDialect>();
    attachModels<MatmulOp, LinearOp, QuantizedMatmulOp, ConvOp, mp::CastOp,
                 QuantizeOp, DequantizeOp, LayerNormOp, RmsNormOp, SoftmaxOp,
                 SoftmaxGradOp>(*context);
  });
}
