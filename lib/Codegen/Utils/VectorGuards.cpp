#include "mp/Codegen/Utils/VectorGuards.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

static Value flatten(Emitter &e, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  return e.createOrFold<vector::ShapeCastOp>(
      VectorType::get(type.getNumElements(), type.getElementType()), vector);
}

Value mp::buildAllOf(Emitter &e, Value condition) {
  if (!isa<VectorType>(condition.getType()))
    return condition;
  return vector::ReductionOp::create(e, vector::CombiningKind::AND,
                                     flatten(e, condition));
}

namespace {
class LaneGuards {
public:
  explicit LaneGuards(Operation *op) : op(op), e(op) {}

  void guardPosition(ArrayRef<OpFoldResult> position, VectorType type) {
    for (auto [at, size] : llvm::zip(position, type.getShape()))
      require(e.both(e.index(at) >= 0, e.index(at) < size));
  }

  /// A block of the shape of `type` lies in the last dimensions of `base`.
  void guardBlock(Value base, ValueRange indices, VectorType type) {
    SmallVector<int64_t> lengths(indices.size(), 1);
    if (isa<VectorType>(cast<ShapedType>(base.getType()).getElementType()))
      return guardStarts(base, indices, lengths);
    for (auto [length, size] :
         llvm::zip(llvm::reverse(lengths), llvm::reverse(type.getShape())))
      length = size;
    guardStarts(base, indices, lengths);
  }

  /// A dimension that is not `in_bounds` is masked at its end, by upstream.
  void guardTransfer(VectorTransferOpInterface transfer) {
    SmallVector<int64_t> lengths(transfer.getIndices().size(), 1);
    for (auto [dim, expr] :
         llvm::enumerate(transfer.getPermutationMap().getResults()))
      if (auto source = dyn_cast<AffineDimExpr>(expr))
        lengths[source.getPosition()] =
            transfer.isDimInBounds(dim) && !transfer.getMask()
                ? transfer.getVectorType().getDimSize(dim)
                : 0;
    guardStarts(transfer.getBase(), transfer.getIndices(), lengths);
  }

  /// The lanes of `mask` access the elements that lie `offsets` further along
  /// the last dimension, or the next ones if there are no offsets.
  void guardMasked(Value base, ValueRange indices, Value mask, Value offsets) {
    mask = flatten(e, mask);
    auto type = cast<VectorType>(mask.getType()).clone(e.getIndexType());
    auto spread = [&](Value scalar) -> Value {
      return vector::BroadcastOp::create(e, type, scalar);
    };
    Value isOff =
        arith::XOrIOp::create(e, mask, e.intConstant(mask.getType(), 1));
    for (auto [dim, index] : llvm::enumerate(indices)) {
      Value at = spread(index);
      if (dim + 1 == indices.size())
        at = arith::AddIOp::create(
            e, at,
            !offsets ? vector::StepOp::create(e, type)
            : getElementTypeOrSelf(offsets).isIndex()
                ? flatten(e, offsets)
                : arith::IndexCastOp::create(e, type, flatten(e, offsets)));
      Value isInside =
          e.compare(arith::CmpIPredicate::ult, at, spread(e.dim(base, dim)));
      require(buildAllOf(e, e.either(isOff, isInside)));
    }
  }

  /// As many elements as `mask` has lanes set lie side by side.
  void guardCompressed(Value base, ValueRange indices, Value mask) {
    auto type = cast<VectorType>(mask.getType());
    Value count = vector::ReductionOp::create(
        e, vector::CombiningKind::ADD,
        arith::IndexCastUIOp::create(e, type.clone(e.getIndexType()), mask));
    guardMasked(base, indices, vector::CreateMaskOp::create(e, type, count),
                nullptr);
  }

private:
  /// A length of 0 only asks for a start that is not negative.
  void guardStarts(Value base, ValueRange indices, ArrayRef<int64_t> lengths) {
    for (auto [dim, index, length] : llvm::enumerate(indices, lengths)) {
      require(e.index(index) >= 0);
      if (length > 0)
        require(e.index(index) <= e.dim(base, dim) - length);
    }
  }

  void require(Value condition) {
    e.guard(condition, op->getName().getStringRef() + ": out-of-bounds access");
  }

  Operation *op;
  Emitter e;
};
} // namespace

void mp::guardVectorOp(Operation *any) {
  LaneGuards guards(any);
  TypeSwitch<Operation *>(any)
      .Case([&](vector::ExtractOp op) {
        guards.guardPosition(op.getMixedPosition(), op.getSourceVectorType());
      })
      .Case([&](vector::InsertOp op) {
        guards.guardPosition(op.getMixedPosition(), op.getDestVectorType());
      })
      .Case<vector::LoadOp, vector::StoreOp>([&](auto op) {
        guards.guardBlock(op.getBase(), op.getIndices(), op.getVectorType());
      })
      .Case([&](VectorTransferOpInterface op) { guards.guardTransfer(op); })
      .Case<vector::MaskedLoadOp, vector::MaskedStoreOp>([&](auto op) {
        guards.guardMasked(op.getBase(), op.getIndices(), op.getMask(),
                           nullptr);
      })
      .Case<vector::GatherOp, vector::ScatterOp>([&](auto op) {
        guards.guardMasked(op.getBase(), op.getOffsets(), op.getMask(),
                           op.getIndices());
      })
      .Case<vector::ExpandLoadOp, vector::CompressStoreOp>([&](auto op) {
        guards.guardCompressed(op.getBase(), op.getIndices(), op.getMask());
      });
}
