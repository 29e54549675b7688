// Lowers mp.conv to a sum of products over windows and an epilogue, and
// mp.flatten_filter to a transpose and a reshape. In 1-D, with channels last:
//
//   %padded = tensor.pad %input
//   linalg.generic over (n, i, f), reducing (u, c)
//     sum[n, i, f] += padded[n, i * stride + u * dilation, c] * filter[f, u, c]
//
// With groups, a loop over them precedes that over f, and each tensor is
// expanded to match. A depthwise convolution instead lacks the loop over c.

#include "Contractions.h"

#include "mp/Dialect/MP/IR/ConvOperands.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::mp;

using Exprs = SmallVector<AffineExpr>;

namespace {

/// Splits some dimensions of a shape, each into static sizes and their
/// quotient.
class Split {
public:
  explicit Split(int64_t rank) : leading(rank) {}

  Split &add(int64_t dim, ArrayRef<int64_t> sizes) {
    leading[dim].assign(sizes);
    return *this;
  }

  RankedTensorType apply(RankedTensorType type) const {
    SmallVector<int64_t> shape;
    for (auto [size, parts] : llvm::zip_equal(type.getShape(), leading)) {
      shape.append(parts);
      shape.push_back(
          ShapedType::isDynamic(size) ? size : size / llvm::product_of(parts));
    }
    return type.clone(shape);
  }

  SmallVector<Index> apply(Emitter &e, ArrayRef<Index> whole) const {
    SmallVector<Index> sizes;
    for (auto [size, parts] : llvm::zip_equal(whole, leading)) {
      for (int64_t part : parts)
        sizes.push_back(e.index(part));
      sizes.push_back(size / llvm::product_of(parts));
    }
    return sizes;
  }

  Value expand(Emitter &e, Value tensor) const {
    RankedTensorType type = apply(cast<RankedTensorType>(tensor.getType()));
    if (type == tensor.getType())
      return tensor;
    auto sizes = llvm::map_to_vector(apply(e, e.dims(tensor)),
                                     std::mem_fn(&Index::getFolded));
    return tensor::ExpandShapeOp::create(
        e, type, tensor, getReassociation(),
        conformSizes(e, e.getLoc(), type, sizes));
  }

  /// Undoes `expand`.
  Value collapse(Emitter &e, Value tensor) const {
    if (getSizes(tensor).size() == leading.size())
      return tensor;
    return tensor::CollapseShapeOp::create(e, tensor, getReassociation());
  }

private:
  SmallVector<ReassociationIndices> getReassociation() const {
    SmallVector<ReassociationIndices> groups;
    int64_t next = 0;
    for (const SmallVector<int64_t> &parts : leading)
      for (ReassociationIndices &group = groups.emplace_back();
           group.size() <= parts.size();)
        group.push_back(next++);
    return groups;
  }

  SmallVector<SmallVector<int64_t>> leading;
};

class ConvLoops {
public:
  ConvLoops(Emitter &e, ConvOp op)
      : e(e), op(op), conv(op), windows(conv.getWindows()),
        isDepthwise(conv.isDepthwise()) {
    if (conv.groups > 1 && !isDepthwise)
      groups.push_back(conv.groups);
    auto addLoop = [&] { return e.getAffineDimExpr(numLoops++); };
    for (int64_t dim = 0; dim < conv.rank; ++dim) {
      if (dim == conv.getChannelDim() && !groups.empty())
        group.push_back(addLoop());
      result.push_back(addLoop());
    }
    filter = group;
    filter.push_back(result[conv.getChannelDim()]);
    for (size_t i = 0; i < windows.size(); ++i)
      kernel.push_back(addLoop());
    if (!isDepthwise)
      channel.push_back(addLoop());
  }

  Value build(ValueRange filterParts) {
    Split split = splitChannels();
    SmallVector<Index> sizes = split.apply(
        e, e.indices(buildShape(e, e.getLoc(), conv.getResultShape())));
    Contraction c{op,
                  readInput(),
                  conv.isPacked() ? readPacked(filterParts) : readFilter(),
                  [&](Side, Value value) { return readPerFilter(value); },
                  split.apply(op.getType()),
                  sizes,
                  static_cast<unsigned>(numLoops - sizes.size())};
    return split.collapse(
        e, op.sumsIntegers()
               ? buildIntegerProduct(e, c, op.getParameters())
               : buildFloatProduct(e, c, {op, op.getActivation()}));
  }

private:
  /// For the input and the result.
  Split splitChannels() const {
    return Split(conv.rank).add(conv.getChannelDim(), groups);
  }

  Value buildPadded() {
    if (!conv.isPadded())
      return op.getInput();
    SmallVector<OpFoldResult> before(conv.rank, e.getIndexAttr(0)),
        after = before;
    for (const ConvWindow &w : windows) {
      before[w.dim] = e.getIndexAttr(w.padBefore);
      after[w.dim] = e.getIndexAttr(w.padAfter);
    }
    return tensor::PadOp::create(e, Type(), op.getInput(), before, after,
                                 buildPaddingValue(e, op));
  }

  Operand readInput() {
    Exprs position = result;
    for (auto [w, offset] : llvm::zip_equal(windows, kernel))
      position[w.dim] = result[w.dim] * w.stride + offset * w.dilation;
    if (!isDepthwise) {
      position[conv.getChannelDim()] = channel.front();
      position.insert(position.begin() + conv.getChannelDim(), group.begin(),
                      group.end());
    }
    return {splitChannels().expand(e, buildPadded()), position};
  }

  Exprs getFilterPosition(bool channelsLast) const {
    return llvm::to_vector(
        llvm::concat<const AffineExpr>(filter, channelsLast ? kernel : channel,
                                       channelsLast ? channel : kernel));
  }

  Operand readFilter() {
    Value whole = op.getFilter();
    return {isDepthwise ? Split(conv.rank - 1)
                              .add(conv.getFilterChannelDim() - 1, 1)
                              .collapse(e, whole)
                        : Split(conv.rank).add(0, groups).expand(e, whole),
            getFilterPosition(conv.filterChannelsLast)};
  }

  Operand readPacked(ValueRange parts) {
    Panels panels(cast<PackedType>(op.getFilter().getType()), parts);
    Value matrix = buildUnpacked(e, panels, panels.type.getUnpackedType());
    // Without channels, the last size of the kernel is the quotient.
    ArrayRef<int64_t> sizes = op.getKernel()->drop_back(isDepthwise ? 1 : 0);
    return {Split(2).add(0, groups).add(1, sizes).expand(e, matrix),
            getFilterPosition(/*channelsLast=*/true)};
  }

  Operand readPerFilter(Value value) {
    if (!value || !isa<TensorType>(value.getType()))
      return {value};
    return {Split(1).add(0, groups).expand(e, value), filter};
  }

  Emitter &e;
  ConvOp op;
  ConvOperands conv;
  SmallVector<ConvWindow, 2> windows;
  bool isDepthwise;
  /// The number of groups, if there is a loop over them.
  SmallVector<int64_t, 1> groups;

  unsigned numLoops = 0;
  /// The loop of each dimension of the result. That of F stays within a group.
  Exprs result;
  /// The loops over the groups, all filters, the kernel and a group's channels.
  Exprs group, filter, kernel, channel;
};

} // namespace

static Value lowerConv(Emitter &e, ConvOp op, Converted<ConvOp> operands) {
  return ConvLoops(e, op).build(operands.getFilter());
}

static Value lowerFlatten(Emitter &e, FlattenFilterOp op,
                          Converted<FlattenFilterOp>) {
  Value filter = op.getFilter();
  auto terms = llvm::to_vector<2>(llvm::seq(1L, std::ssize(getSizes(filter))));
  if (!op.getChannelsLast()) {
    SmallVector<int64_t> order = {0};
    order.append(terms.begin() + 1, terms.end());
    order.push_back(1);
    RankedTensorType type = op.getFilter().getType();
    Value empty =
        buildEmpty(e, type.clone(applyPermutation(type.getShape(), order)),
                   applyPermutation(e.dims(filter), order));
    filter = linalg::TransposeOp::create(e, filter, empty, order)->getResult(0);
  }
  Value matrix = tensor::CollapseShapeOp::create(
      e, filter, ArrayRef<ReassociationIndices>{{0}, terms});
  return e.createOrFold<tensor::CastOp>(op.getType(), matrix);
}

void mp::populateConvolutionPatterns(const TypeConverter &converter,
                                     RewritePatternSet &patterns) {
  patterns.add<Lowering<ConvOp, lowerConv>,
               Lowering<FlattenFilterOp, lowerFlatten>>(converter,
                                                        patterns.getContext());
}
