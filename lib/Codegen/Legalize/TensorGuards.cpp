#include "TensorGuards.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

Value mp::multiplyTo(Emitter &e, ArrayRef<Index> sizes, Index count) {
  // Dividing, since a product could wrap around to the right value.
  Index rest = count, least = e.index(1);
  Value isEmpty = equal(count, 0), divides = e.boolConstant(true);
  for (Index size : sizes) {
    least = min(least, size);
    divides = e.both(divides, equal(rest % max(size, 1), 0));
    rest = rest / max(size, 1);
  }
  return e.where(isEmpty, equal(least, 0),
                 e.both(e.both(divides, least > 0), equal(rest, 1)));
}

namespace {

/// What upstream's run-time verification leaves out.
class Guards {
public:
  explicit Guards(Operation *op)
      : op(op),
        e(isa<tensor::ParallelInsertSliceOp>(op) ? op->getParentOp() : op) {
    e.setLoc(op->getLoc());
  }

  void insert(tensor::ConcatOp concat) {
    auto axis = static_cast<int64_t>(concat.getDim());
    SmallVector<Index> sizes = e.dims(concat.getInputs().front());
    for (Value input : concat.getInputs().drop_front()) {
      for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
        if (dim == axis)
          sizes[dim] = sizes[dim] + e.dim(input, dim);
        else
          require(equal(e.dim(input, dim), sizes[dim]),
                  "the inputs must agree on dimension " + Twine(dim));
      }
    }
    requireDeclared(sizes);
  }

  void insert(tensor::ExpandShapeOp expand) {
    SmallVector<OpFoldResult> sizes = expand.getMixedOutputShape();
    for (auto [dim, group] :
         llvm::enumerate(expand.getReassociationIndices())) {
      SmallVector<Index> parts =
          e.indices(ArrayRef(sizes).slice(group.front(), group.size()));
      require(multiplyTo(e, parts, e.dim(expand.getSrc(), dim)),
              "the new sizes must multiply to dimension " + Twine(dim));
    }
  }

  void insert(tensor::PadOp pad) {
    SmallVector<Index> sizes = e.dims(pad.getSource());
    for (auto [size, low, high] :
         llvm::zip_equal(sizes, pad.getMixedLowPad(), pad.getMixedHighPad())) {
      Index padded = size + e.index(low) + e.index(high);
      require(e.both(min(e.index(low), e.index(high)) >= 0, padded >= size),
              "the padding must not be negative");
      size = padded;
    }
    requireDeclared(sizes);
  }

  /// For `tensor.insert_slice` and `tensor.parallel_insert_slice`.
  template <typename Op>
  void insert(Op slice) {
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    int64_t dim = 0;
    for (auto [i, size] : llvm::enumerate(slice.getMixedSizes()))
      if (!dropped[i])
        require(equal(e.dim(slice.getSource(), dim++), e.index(size)),
                "the source must have the sizes of the slice");
    for (auto [limit, offset, size, stride] :
         llvm::zip_equal(e.dims(slice.getDest()), slice.getMixedOffsets(),
                         slice.getMixedSizes(), slice.getMixedStrides())) {
      Index first = e.index(offset);
      Index last = first + (e.index(size) - 1) * e.index(stride);
      require(e.either(equal(e.index(size), 0),
                       e.both(min(first, last) >= 0, max(first, last) < limit)),
              "the slice must lie inside the destination");
    }
    requireShortReach(slice, slice.getDest());
  }

  void insert(bufferization::MaterializeInDestinationOp copy) {
    if (!isa<RankedTensorType>(copy.getSource().getType()))
      return;
    for (auto [from, to] :
         llvm::zip_equal(e.dims(copy.getSource()), e.dims(copy.getDest())))
      require(equal(from, to), "the source must have the destination's shape");
  }

  /// The check of a slice's last element could wrap around into the bounds.
  void requireShortReach(OffsetSizeAndStrideOpInterface slice, Value whole) {
    for (auto [dim, size, stride] :
         llvm::enumerate(slice.getMixedSizes(), slice.getMixedStrides())) {
      if (isOneInteger(stride) ||
          (isa<Attribute>(size) && isa<Attribute>(stride)))
        continue;
      Index most = e.dim(whole, dim) / max(e.index(size) - 1, 1);
      require(e.either(e.index(size) <= 1,
                       e.both(e.index(stride) <= most,
                              e.index(stride) >= e.index(0) - most)),
              "the slice runs out-of-bounds along dimension " + Twine(dim));
    }
  }

private:
  void require(Value condition, const Twine &message) {
    e.guard(condition, op->getName().getStringRef() + ": " + message);
  }

  void requireDeclared(ArrayRef<Index> sizes) {
    for (auto [size, declared] : llvm::zip_equal(
             sizes, cast<ShapedType>(op->getResult(0).getType()).getShape()))
      if (ShapedType::isStatic(declared))
        require(equal(size, declared),
                "the result must have its declared shape");
  }

  Operation *op;
  Emitter e;
};

} // namespace

/// Tiling among more threads than there are tiles makes empty slices beyond the
/// end, which upstream's verification refuses. Moves those of `op` to 0.
static void moveEmptySlice(Operation *op) {
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (!slice)
    return;
  Emitter e(op);
  for (auto [dim, size] : llvm::enumerate(slice.getMixedSizes())) {
    if (!slice.isDynamicOffset(dim) || !slice.isDynamicSize(dim))
      continue;
    OpOperand &offset = op->getOpOperand(slice.getIndexOfDynamicOffset(dim));
    offset.set(e.select(equal(e.index(size), 0), 0, e.index(offset.get())));
  }
}

void mp::guardTensorOp(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case<tensor::ConcatOp, tensor::ExpandShapeOp, tensor::PadOp,
            tensor::InsertSliceOp, tensor::ParallelInsertSliceOp,
            bufferization::MaterializeInDestinationOp>(
          [](auto typed) { Guards(typed).insert(typed); })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>([](auto slice) {
        Guards(slice).requireShortReach(slice, slice.getSource());
      });

  if (auto verifiable = dyn_cast<RuntimeVerifiableOpInterface>(op)) {
    // Only while it is verified: bufferization pairs slices by their operands.
    SmallVector<Value> operands = op->getOperands();
    moveEmptySlice(op);
    OpBuilder builder(op);
    verifiable.generateRuntimeVerification(
        builder, op->getLoc(), [](Operation *failed, StringRef message) {
          return (failed->getName().getStringRef() + ": " + message).str();
        });
    op->setOperands(operands);
  }
}
