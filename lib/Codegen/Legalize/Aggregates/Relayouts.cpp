// Ops that give the same elements another shape or type.
//
//   linalg.pack %x padding_value(%v) inner_dims_pos = [0] inner_tiles = [8]
//       : tensor<13x5xf32> -> tensor<2x5x8xf32>
//
// pads to 16x5, expands to 2x8x5, and transposes. `linalg.unpack` does the
// reverse. Upstream's `lowerPack` takes no tile size that is a run-time value.

#include "Expansions.h"

#include "../TensorGuards.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::mp;

namespace {
/// How a packed tensor holds a plain one.
struct Tiling {
  /// Guards the sizes of `packed`.
  template <typename Op>
  Tiling(Expander &e, Op op, Value plain, Value packed) {
    ArrayRef<int64_t> outer = op.getOuterDimsPerm(),
                      inner = op.getInnerDimsPos();
    SmallVector<Index> sizes = e.dims(plain);
    for (auto [dim, size] : llvm::enumerate(sizes)) {
      groups.push_back({std::ssize(order)});
      order.push_back(outer.empty() ? static_cast<int64_t>(dim)
                                    : llvm::find(outer, dim) - outer.begin());
      Index count = e.dim(packed, order.back()), tile = e.index(1);
      if (const int64_t *tiled = llvm::find(inner, dim); tiled != inner.end()) {
        groups.back().push_back(std::ssize(order));
        order.push_back(std::ssize(sizes) + (tiled - inner.begin()));
        tile = e.dim(packed, order.back());
        Index asked = e.index(op.getMixedTiles()[tiled - inner.begin()]);
        e.require(e.both(asked > 0, equal(asked, tile)),
                  "the tile size of dimension " + Twine(dim) +
                      " must be positive, and that of the packed tensor");
      }
      e.require(equal(count, ceilDiv(size, max(tile, 1))),
                "the packed tensor must have just the tiles that cover "
                "dimension " +
                    Twine(dim));
      padding.push_back(count * tile - size);
    }
    for (int64_t dim : order)
      split.push_back(e.dim(packed, dim));
  }

  bool mayPad() const {
    return llvm::any_of(padding,
                        [](Index size) { return size.getConstant() != 0; });
  }

  /// The plain tensor, padded, with each tiled dimension split in two: its
  /// sizes, the dimensions that belong together, and where each is packed.
  SmallVector<Index> split;
  SmallVector<ReassociationIndices> groups;
  SmallVector<int64_t> order;
  SmallVector<Index> padding;
};
} // namespace

/// Splits the dimensions of `x` into `sizes`, which multiply to them.
static Value expandShape(Expander &e, Value x, ArrayRef<Index> sizes,
                         ArrayRef<ReassociationIndices> groups) {
  auto type = RankedTensorType::get(decomposeMixedValues(toFolded(sizes)).first,
                                    getElementTypeOrSelf(x));
  x = e.castTo(
      tensor::CollapseShapeOp::inferCollapsedType(
          type, getSymbolLessAffineMaps(convertReassociationIndicesToExprs(
                    e.getContext(), groups))),
      x);
  if (sizes.size() == groups.size())
    return x;
  return tensor::ExpandShapeOp::create(e, type, x, groups, toFolded(sizes));
}

static Value transpose(Emitter &e, Value x, Value dest,
                       ArrayRef<int64_t> permutation) {
  return linalg::TransposeOp::create(e, x, dest, permutation)->getResult(0);
}

Value mp::expand(Expander &e, linalg::PackOp op) {
  Value x = op.getSource();
  Tiling tiling(e, op, x, op.getDest());
  if (!op.getPaddingValue()) {
    for (auto [dim, padding] : llvm::enumerate(tiling.padding))
      e.require(equal(padding, 0),
                "without a padding value, the tiles must divide dimension " +
                    Twine(dim));
  } else if (tiling.mayPad()) {
    SmallVector<OpFoldResult> zeros(tiling.padding.size(), e.getIndexAttr(0));
    SmallVector<OpFoldResult> high = toFolded(tiling.padding);
    (void)foldDynamicIndexList(high, /*onlyNonNegative=*/true);
    x = tensor::PadOp::create(e, Type(), x, zeros, high, op.getPaddingValue());
  }
  return transpose(e, expandShape(e, x, tiling.split, tiling.groups),
                   op.getDest(), invertPermutationVector(tiling.order));
}

Value mp::expand(Expander &e, linalg::UnPackOp op) {
  Tiling tiling(e, op, op.getDest(), op.getSource());
  Value x = transpose(e, op.getSource(),
                      e.empty(tiling.split, op.getType().getElementType()),
                      tiling.order);
  if (tiling.groups.size() < tiling.split.size())
    x = tensor::CollapseShapeOp::create(e, x, tiling.groups);
  if (tiling.mayPad()) {
    SmallVector<OpFoldResult> zeros(tiling.padding.size(), e.getIndexAttr(0)),
        ones(tiling.padding.size(), e.getIndexAttr(1));
    x = tensor::ExtractSliceOp::create(e, x, zeros,
                                       toFolded(e.dims(op.getDest())), ones);
  }
  return e.castTo(op.getType(), x);
}

/// Goes through one dimension, so that both steps are views.
Value mp::expand(Expander &e, tensor::ReshapeOp op) {
  auto type = cast<RankedTensorType>(op.getType());
  Value x = op.getSource();
  Index count = e.index(1);
  for (Index size : e.dims(x))
    count = count * size;
  SmallVector<Index> sizes;
  for (auto [dim, declared] : llvm::enumerate(type.getShape())) {
    Index size = e.toIndex(e.load(op.getShape(), e.index(dim)));
    if (ShapedType::isStatic(declared))
      e.require(equal(size, declared),
                "the shape must be that of the result's type");
    sizes.push_back(ShapedType::isStatic(declared) ? e.index(declared) : size);
  }
  e.require(multiplyTo(e, sizes, count),
            "the shape must have as many elements as the source");

  auto all = [](int64_t rank) {
    return ReassociationIndices(llvm::to_vector(llvm::seq(rank)));
  };
  int64_t rank = cast<ShapedType>(x.getType()).getRank();
  if (rank == 0)
    x = expandShape(e, x, e.index(1), {});
  if (rank > 1)
    x = tensor::CollapseShapeOp::create(e, x, all(rank));
  if (sizes.empty())
    return tensor::CollapseShapeOp::create(e, e.castTo(type.clone({1}), x),
                                           ArrayRef<ReassociationIndices>());
  return e.castTo(type, expandShape(e, x, sizes, all(type.getRank())));
}

Value mp::expand(Expander &e, tensor::BitcastOp op) {
  Value x = op.getSource();
  Type element = op.getType().getElementType();
  if (getElementTypeOrSelf(x) != element) {
    AffineMap same = e.getMultiDimIdentityMap(op.getType().getRank());
    x = buildGeneric(e, x, buildLike(e, x, element), {same, same},
                     [&](ValueRange in) { return e.bitcast(in[0], element); })
            .getResult(0);
  }
  return e.castTo(op.getType(), x);
}
