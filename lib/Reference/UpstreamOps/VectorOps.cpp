// Ops that move the lanes of vectors.

#include "../Frame.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

/// Defines the vector `result`, of which `get` gives each lane.
static LogicalResult
generate(Value result, Frame &frame,
         function_ref<FailureOr<Scalar>(Indices, int64_t)> get) {
  auto type = cast<VectorType>(result.getType());
  return frame.generate(result, type.getShape(), get);
}

//===----------------------------------------------------------------------===//
// Between vectors
//===----------------------------------------------------------------------===//

/// A scalar or a vector.
static FailureOr<SharedTensor> getLanes(Operation *op, Value value,
                                        Frame &frame) {
  return frame.toTensor(op, value.getType(), frame.getDatum(value));
}

static LogicalResult evaluateBroadcast(vector::BroadcastOp op, Frame &frame) {
  FailureOr<SharedTensor> source = getLanes(op, op.getSource(), frame);
  if (failed(source))
    return failure();
  View view = View::of(*source);
  for (auto [size, stride] : llvm::zip_equal(view.sizes, view.strides))
    stride *= size > 1;
  view.sizes.assign(op.getVector().getType().getShape());
  view.strides.insert(view.strides.begin(),
                      view.sizes.size() - view.strides.size(), 0);
  return frame.set(op, view);
}

static LogicalResult evaluateTranspose(vector::TransposeOp op, Frame &frame) {
  View view = frame.getView(op.getVector());
  applyPermutationToVector(view.sizes, op.getPermutation());
  applyPermutationToVector(view.strides, op.getPermutation());
  return frame.set(op, view);
}

/// The part of `view` whose leading indices `op` gives.
template <typename Op>
static FailureOr<View> getPart(Op op, const View &view, Frame &frame) {
  SmallVector<int64_t> index =
      frame.getIndices(op.getStaticPosition(), op.getDynamicPosition());
  size_t count = index.size();
  index.resize(view.sizes.size());
  FailureOr<int64_t> first = frame.locate(op, view, index);
  if (failed(first))
    return failure();
  return View::dense(view.base, *first, ArrayRef(view.sizes).drop_front(count));
}

static LogicalResult evaluateExtract(vector::ExtractOp op, Frame &frame) {
  FailureOr<View> part = getPart(op, frame.getView(op.getSource()), frame);
  return failed(part) ? failure() : frame.set(op, *part);
}

static LogicalResult evaluateInsert(vector::InsertOp op, Frame &frame) {
  FailureOr<SharedTensor> source = getLanes(op, op.getValueToStore(), frame);
  FailureOr<View> dest = frame.takeToWrite(op.getDestMutable());
  if (failed(source) || failed(dest))
    return failure();
  FailureOr<View> part = getPart(op, *dest, frame);
  if (failed(part))
    return failure();
  part->copyFrom(**source);
  return frame.set(op, *dest);
}

/// The block of `sizes` at `offsets`. The verifier allows only unit strides.
static View getBlock(View view, ArrayAttr offsets, ArrayRef<int64_t> sizes) {
  for (auto [offset, stride] : llvm::zip(getI64SubArray(offsets), view.strides))
    view.offset += offset * stride;
  view.sizes.assign(sizes);
  view.strides.erase(view.strides.begin(), view.strides.end() - sizes.size());
  return view;
}

static LogicalResult evaluateExtractBlock(vector::ExtractStridedSliceOp op,
                                          Frame &frame) {
  return frame.set(op, getBlock(frame.getView(op.getSource()), op.getOffsets(),
                                op.getType().getShape()));
}

static LogicalResult evaluateInsertBlock(vector::InsertStridedSliceOp op,
                                         Frame &frame) {
  FailureOr<View> dest = frame.takeToWrite(op.getDestMutable());
  if (failed(dest))
    return failure();
  const Tensor &source = *frame.get(op.getValueToStore());
  getBlock(*dest, op.getOffsets(), source.getShape()).copyFrom(source);
  return frame.set(op, *dest);
}

static LogicalResult evaluateToElements(vector::ToElementsOp op, Frame &frame) {
  for (auto [position, result] : llvm::enumerate(op.getResults()))
    frame.setScalar(result, frame.get(op.getSource())->load(position));
  return success();
}

static LogicalResult evaluateShuffle(vector::ShuffleOp op, Frame &frame) {
  const Tensor &a = *frame.get(op.getV1()), &b = *frame.get(op.getV2());
  int64_t inner = op.getType().getNumElements() / std::ssize(op.getMask());
  return generate(op, frame, [&](Indices lane, int64_t position) {
    int64_t from = op.getMask()[lane[0]] * inner + position % inner;
    // The mask leaves this lane open.
    if (from < 0)
      return Scalar{a.getBits(0), kUnbounded};
    return from < a.getNumElements() ? a.load(from)
                                     : b.load(from - a.getNumElements());
  });
}

static LogicalResult evaluateInterleave(vector::InterleaveOp op, Frame &frame) {
  return generate(op, frame, [&](Indices, int64_t position) {
    return frame.get(op->getOperand(position % 2))->load(position / 2);
  });
}

static LogicalResult evaluateDeinterleave(vector::DeinterleaveOp op,
                                          Frame &frame) {
  for (OpResult result : op->getResults())
    if (failed(generate(result, frame, [&](Indices, int64_t position) {
          return frame.get(op.getSource())
              ->load(2 * position + result.getResultNumber());
        })))
      return failure();
  return success();
}

static LogicalResult evaluateBitcast(vector::BitCastOp op, Frame &frame) {
  const Tensor &source = *frame.get(op.getSource());
  unsigned from = getBitWidth(source.getElementType());
  unsigned to = getBitWidth(op.getType().getElementType());
  return generate(op, frame, [&](Indices, int64_t position) {
    Scalar lane{APInt::getZero(to)};
    for (unsigned bit = 0; bit < to; ++bit) {
      int64_t place = position * to + bit, at = place / from;
      lane.bits.setBitVal(bit, source.getBits(at)[place % from]);
      if (source.getAllowance(at) > 0 ||
          (source.isFloat() && source.getFloat(at).isNaN()))
        lane.allowance = kUnbounded;
    }
    return lane;
  });
}

static LogicalResult evaluateStep(vector::StepOp op, Frame &frame) {
  return generate(op, frame, [](Indices, int64_t position) {
    return Scalar::ofIndex(position);
  });
}

static LogicalResult evaluateMask(Operation *op, Frame &frame) {
  SmallVector<int64_t> ends = frame.getIndices(op->getOperands());
  if (auto constant = dyn_cast<vector::ConstantMaskOp>(op))
    ends.assign(constant.getMaskDimSizes());
  return generate(op->getResult(0), frame, [&](Indices lane, int64_t) {
    return Scalar{APInt(
        1, lane.empty() ? ends[0] > 0 : llvm::equal(lane, ends, std::less()))};
  });
}

//===----------------------------------------------------------------------===//
// Between a vector and memory
//===----------------------------------------------------------------------===//

namespace {
/// Where the lanes of a load or a store lie in its memref or tensor.
template <typename Op>
class Lanes {
public:
  Lanes(Op op, View memory, Frame &frame)
      : memory(std::move(memory)), op(op), frame(frame) {
    if constexpr (kGathers)
      start = frame.getIndices(op.getOffsets());
    else
      start = frame.getIndices(op.getIndices());
  }

  /// The position of the next lane, or none if it is left out.
  FailureOr<std::optional<int64_t>> locate(Indices lane, int64_t position) {
    SmallVector<int64_t> index = start;
    if (!isActive(lane, position))
      return std::optional<int64_t>();
    if constexpr (kGathers) {
      index.back() += read(op.getIndices(), position).getSExtValue();
    } else if constexpr (kIsOneOf<vector::ExpandLoadOp,
                                  vector::CompressStoreOp>) {
      index.back() += numActive++;
    } else if constexpr (kTransfers) {
      for (auto [i, expr] :
           llvm::enumerate(op.getPermutationMap().getResults())) {
        auto dim = dyn_cast<AffineDimExpr>(expr);
        if (!dim)
          continue;
        unsigned along = dim.getPosition();
        index[along] += lane[i];
        if (index[along] >= memory.sizes[along] && !op.isDimInBounds(i))
          return std::optional<int64_t>();
      }
    } else {
      for (auto [i, step] :
           llvm::zip(llvm::reverse(index), llvm::reverse(lane)))
        i += step;
    }
    FailureOr<int64_t> found = frame.locate(op, memory, index);
    if (failed(found))
      return failure();
    int64_t at = *found;
    return std::optional(at);
  }

  View memory;

private:
  template <typename... Ops>
  static constexpr bool kIsOneOf = llvm::is_one_of<Op, Ops...>::value;
  static constexpr bool kGathers =
      kIsOneOf<vector::GatherOp, vector::ScatterOp>;
  static constexpr bool kTransfers =
      kIsOneOf<vector::TransferReadOp, vector::TransferWriteOp>;

  APInt read(Value vector, int64_t position) {
    Scalar lane = frame.get(vector)->load(position);
    if (lane.isInDoubt())
      frame.doubt();
    return lane.bits;
  }

  bool isActive(Indices lane, int64_t position) {
    if constexpr (kTransfers) {
      if (!op.getMask())
        return true;
      // The mask has the dimensions of the memory that the lanes move along.
      AffineMap map = compressUnusedDims(op.getPermutationMap());
      View mask = frame.getView(op.getMask());
      position = 0;
      for (auto [i, expr] : llvm::zip_equal(lane, map.getResults()))
        if (auto dim = dyn_cast<AffineDimExpr>(expr))
          position += i * mask.strides[dim.getPosition()];
    }
    if constexpr (!kIsOneOf<vector::LoadOp, vector::StoreOp>)
      return read(op.getMask(), position).isOne();
    return true;
  }

  Op op;
  Frame &frame;
  SmallVector<int64_t> start;
  int64_t numActive = 0;
};
} // namespace

static LogicalResult checkElements(Operation *op, Value memory, Frame &frame) {
  if (!isa<VectorType>(getElementTypeOrSelf(memory)))
    return success();
  return frame.fail(op, MP_ERROR_UNSUPPORTED)
         << "has memory of vectors, which the reference interpreter covers "
            "only for 'memref.load' and 'memref.store'";
}

template <typename Op>
static LogicalResult evaluateLoad(Op op, Frame &frame) {
  if (failed(checkElements(op, op.getBase(), frame)))
    return failure();
  Lanes<Op> lanes(op, frame.getView(op.getBase()), frame);
  auto load = [&](Indices lane, int64_t position) -> FailureOr<Scalar> {
    auto at = lanes.locate(lane, position);
    if (failed(at))
      return failure();
    if constexpr (requires { op.getPadding(); }) {
      if (!*at)
        return frame.getScalar(op.getPadding());
    } else if constexpr (requires { op.getPassThru(); }) {
      if (!*at)
        return frame.get(op.getPassThru())->load(position);
    }
    return lanes.memory.base->load(**at);
  };
  return generate(op, frame, load);
}

template <typename Op>
static LogicalResult evaluateStore(Op op, Frame &frame) {
  FailureOr<View> dest = frame.takeToWrite(op.getBaseMutable());
  if (failed(dest) || failed(checkElements(op, op.getBase(), frame)))
    return failure();
  Lanes<Op> lanes(op, *dest, frame);
  const Tensor &value = *frame.get(op.getValueToStore());
  auto store = [&](Indices lane, int64_t position) {
    auto at = lanes.locate(lane, position);
    if (succeeded(at) && *at)
      dest->getMemory().copyElement(**at, value, position);
    return LogicalResult(at);
  };
  return failed(forEachIndex(value.getShape(), store))
             ? failure()
             : frame.finishWrite(op, *dest);
}

void reference::addVectorOps(OpTable &table) {
  table.addUpstream(evaluateBroadcast);
  table.addUpstream(evaluateTranspose);
  table.addUpstream(evaluateExtract);
  table.addUpstream(evaluateInsert);
  table.addUpstream(evaluateExtractBlock);
  table.addUpstream(evaluateInsertBlock);
  table.addUpstream(evaluateToElements);
  table.addUpstream(evaluateShuffle);
  table.addUpstream(evaluateInterleave);
  table.addUpstream(evaluateDeinterleave);
  table.addUpstream(evaluateBitcast);
  table.addUpstream(evaluateStep);
  table.addUpstream<vector::CreateMaskOp, vector::ConstantMaskOp>(evaluateMask);

  table.addUpstream(evaluateLoad<vector::LoadOp>);
  table.addUpstream(evaluateLoad<vector::MaskedLoadOp>);
  table.addUpstream(evaluateLoad<vector::ExpandLoadOp>);
  table.addUpstream(evaluateLoad<vector::GatherOp>);
  table.addUpstream(evaluateLoad<vector::TransferReadOp>);
  table.addUpstream(evaluateStore<vector::StoreOp>);
  table.addUpstream(evaluateStore<vector::MaskedStoreOp>);
  table.addUpstream(evaluateStore<vector::CompressStoreOp>);
  table.addUpstream(evaluateStore<vector::ScatterOp>);
  table.addUpstream(evaluateStore<vector::TransferWriteOp>);
}
