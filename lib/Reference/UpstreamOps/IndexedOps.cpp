// Ops that move elements by tiles or by indices, sorts, and scans.

#include "../Frame.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Dialect/TMTensor/IR/TMTensor.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

using Position = SmallVector<int64_t>;

/// Where `index` lies in `tensor`, if it is in bounds.
static std::optional<int64_t> findElement(const Tensor &tensor, Indices index) {
  int64_t position = 0;
  for (auto [i, size] : llvm::zip_equal(index, tensor.getShape())) {
    if (i < 0 || i >= size)
      return std::nullopt;
    position = position * size + i;
  }
  return position;
}

static FailureOr<Scalar> evaluateBody(Operation *op, ArrayRef<Scalar> arguments,
                                      Frame &frame) {
  FailureOr<Data> yielded = frame.evaluate(op->getRegion(0), Data(arguments));
  if (failed(yielded))
    return failure();
  return Frame::toElement(yielded->front());
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

/// Calls `visit` with each position in `packed`, and the one in `plain` that it
/// stands for unless it is padding.
template <typename Op>
static LogicalResult
forEachPacked(Op op, const Tensor &plain, const Tensor &packed, Frame &frame,
              function_ref<void(int64_t, std::optional<int64_t>)> visit) {
  Position outer(op.getOuterDimsPerm()), covers(plain.getShape());
  if (outer.empty())
    outer = llvm::to_vector(llvm::seq(plain.getRank()));
  Position tiles =
      frame.getIndices(op.getStaticInnerTiles(), op.getInnerTiles());
  for (auto [dim, tile] : llvm::zip_equal(op.getInnerDimsPos(), tiles)) {
    if (tile <= 0)
      return frame.fail(op) << "a tile size must be positive";
    covers[dim] = llvm::divideCeilSigned(covers[dim], tile);
  }
  Position shape = applyPermutation(covers, outer);
  shape.append(tiles);
  if (failed(frame.checkShape(op, "the packed tensor", packed, shape)))
    return failure();
  return forEachIndex(shape, [&](Indices index, int64_t position) {
    Position at(outer.size());
    for (auto [dim, i] : llvm::zip(outer, index))
      at[dim] = i;
    for (auto [dim, tile, i] : llvm::zip_equal(op.getInnerDimsPos(), tiles,
                                               index.drop_front(outer.size())))
      at[dim] = at[dim] * tile + i;
    visit(position, findElement(plain, at));
    return success();
  });
}

static LogicalResult evaluatePack(linalg::PackOp op, Frame &frame) {
  const Tensor &source = *frame.get(op.getSource());
  FailureOr<Tensor> packed = frame.copy(op, frame.getView(op.getDest()));
  auto place = [&](int64_t to, std::optional<int64_t> from) {
    if (from || op.getPaddingValue())
      packed->store(to, from ? source.load(*from)
                             : frame.getElement(op.getPaddingValue()));
  };
  if (failed(packed) ||
      failed(forEachPacked(op, source, *packed, frame, place)))
    return failure();
  if (!op.getPaddingValue())
    for (auto [i, dim] : llvm::enumerate(op.getInnerDimsPos()))
      if (source.getShape()[dim] % packed->getShape()[source.getRank() + i])
        return frame.fail(op) << "without a padding value, the tiles must "
                                 "divide dimension "
                              << dim;
  packed->trimAllowances();
  return frame.set(op, std::move(packed));
}

static LogicalResult evaluateUnpack(linalg::UnPackOp op, Frame &frame) {
  const Tensor &packed = *frame.get(op.getSource());
  FailureOr<Tensor> plain = frame.copy(op, frame.getView(op.getDest()));
  auto place = [&](int64_t from, std::optional<int64_t> to) {
    if (to)
      plain->copyElement(*to, packed, from);
  };
  if (failed(plain) || failed(forEachPacked(op, *plain, packed, frame, place)))
    return failure();
  plain->trimAllowances();
  return frame.set(op, std::move(plain));
}

//===----------------------------------------------------------------------===//
// Gathers and scatters
//===----------------------------------------------------------------------===//

/// Adds the coordinates that `indices` has for `batch` to `dims` of `at`, and
/// finds that element of `whole`.
static FailureOr<int64_t> locateIndexed(Operation *op, const Tensor &whole,
                                        Position at, const Tensor &indices,
                                        Indices batch, Indices dims,
                                        Frame &frame) {
  Position where(batch);
  where.push_back(0);
  for (int64_t dim : dims) {
    Scalar coordinate = indices.load(*findElement(indices, where));
    if (coordinate.isInDoubt())
      frame.doubt();
    int64_t start = coordinate.bits.sextOrTrunc(64).getSExtValue();
    if (start < 0 || start >= whole.getShape()[dim] - at[dim])
      return frame.fail(op) << "an index is out of bounds in dimension " << dim;
    at[dim] += start;
    ++where.back();
  }
  return *findElement(whole, at);
}

/// The shape of the slices of `whole` at `indices`. They keep the `dims` that
/// are indexed if that gives them `rank`.
static Position getSlicesShape(const Tensor &whole, const Tensor &indices,
                               Indices dims, int64_t rank) {
  Position shape(indices.getShape().drop_back());
  bool keepsAll = rank == std::ssize(shape) + whole.getRank();
  for (auto [dim, size] : llvm::enumerate(whole.getShape())) {
    if (!llvm::is_contained(dims, dim))
      shape.push_back(size);
    else if (keepsAll)
      shape.push_back(1);
  }
  return shape;
}

/// The element of `whole` that the one at `index` of those slices is.
static FailureOr<int64_t> locateInSlice(Operation *op, const Tensor &whole,
                                        const Tensor &indices, Indices dims,
                                        Indices index, Frame &frame) {
  size_t batchRank = indices.getRank() - 1;
  Position at(index.drop_front(batchRank));
  if (std::ssize(at) < whole.getRank())
    for (int64_t dim : dims)
      at.insert(at.begin() + dim, 0);
  return locateIndexed(op, whole, at, indices, index.take_front(batchRank),
                       dims, frame);
}

static LogicalResult evaluateGather(tensor::GatherOp op, Frame &frame) {
  const Tensor &source = *frame.get(op.getSource()),
               &indices = *frame.get(op.getIndices());
  Indices dims = op.getGatherDims();
  return frame.generate(
      op, getSlicesShape(source, indices, dims, op.getType().getRank()),
      [&](Indices index, int64_t) -> FailureOr<Scalar> {
        auto from = locateInSlice(op, source, indices, dims, index, frame);
        if (failed(from))
          return failure();
        return source.load(*from);
      });
}

static LogicalResult evaluateScatter(tensor::ScatterOp op, Frame &frame) {
  const Tensor &updates = *frame.get(op.getSource()),
               &indices = *frame.get(op.getIndices());
  Indices dims = op.getScatterDims();
  FailureOr<Tensor> dest = frame.copy(op, frame.getView(op.getDest()));
  auto write = [&](Indices index, int64_t from) -> LogicalResult {
    auto to = locateInSlice(op, *dest, indices, dims, index, frame);
    if (succeeded(to))
      dest->copyElement(*to, updates, from);
    return to;
  };
  if (failed(dest) ||
      failed(frame.checkShape(
          op, "the source", updates,
          getSlicesShape(*dest, indices, dims, updates.getRank()))) ||
      failed(forEachIndex(updates.getShape(), write)))
    return failure();
  return frame.set(op, std::move(dest));
}

static LogicalResult evaluateCombine(tm_tensor::ScatterOp op, Frame &frame) {
  SharedTensor updates = frame.get(op.getUpdates()),
               indices = frame.get(op.getIndices());
  FailureOr<Tensor> dest = frame.copy(op, frame.getView(op.getOutputs()[0]));
  if (failed(dest))
    return failure();
  if (updates->getShape()[0] != indices->getShape()[0])
    return frame.fail(op) << "there must be as many updates as indices";
  Indices window = updates->getShape().drop_front();
  for (auto [size, limit] :
       llvm::zip(window, dest->getShape().take_back(window.size())))
    if (size > limit)
      return frame.fail(op)
             << "an update must be no larger than the destination";
  auto combine = [&](Indices index, int64_t from) {
    Position at(dest->getRank() - window.size(), 0);
    llvm::append_range(at, index.drop_front());
    auto to = locateIndexed(op, *dest, at, *indices, index.take_front(),
                            op.getDimensionMap(), frame);
    if (failed(to))
      return failure();
    auto next = evaluateBody(op, {updates->load(from), dest->load(*to)}, frame);
    if (succeeded(next))
      dest->store(*to, *next);
    return LogicalResult(next);
  };
  if (failed(forEachIndex(updates->getShape(), combine)))
    return failure();
  return frame.set(op.getResult(0), std::move(dest));
}

//===----------------------------------------------------------------------===//
// Sorts and scans
//===----------------------------------------------------------------------===//

/// Calls `visit` with the number of each line of `tensor` along `axis`, and the
/// positions of its elements.
static LogicalResult
forEachLine(const Tensor &tensor, size_t axis,
            function_ref<LogicalResult(int64_t, Indices)> visit) {
  if (tensor.getNumElements() == 0)
    return success();
  Position starts(tensor.getShape()), line(starts[axis]);
  starts[axis] = 1;
  return forEachIndex(starts, [&](Indices start, int64_t number) {
    Position at(start);
    for (; at[axis] < std::ssize(line); ++at[axis])
      line[at[axis]] = *findElement(tensor, at);
    return visit(number, line);
  });
}

/// Each element goes behind as many as precede it. If the region is no order,
/// two get the same place, and a kernel may give any.
static LogicalResult evaluateSort(tm_tensor::SortOp op, Frame &frame) {
  SmallVector<SharedTensor> inputs;
  SmallVector<FailureOr<Tensor>> results;
  for (Value output : op.getOutputs()) {
    inputs.push_back(frame.get(output));
    if (failed(frame.checkShape(op, "an operand", *inputs.back(),
                                inputs.front()->getShape())) ||
        failed(results.emplace_back(frame.copy(op, View::of(inputs.back())))))
      return failure();
  }
  auto mayLead = [&](int64_t a, int64_t b) -> FailureOr<bool> {
    SmallVector<Scalar> arguments;
    for (const SharedTensor &input : inputs)
      arguments.append({input->load(a), input->load(b)});
    FailureOr<Scalar> answer = evaluateBody(op, arguments, frame);
    if (failed(answer))
      return failure();
    if (answer->isInDoubt())
      frame.doubt();
    return answer->bits.getBoolValue();
  };
  auto sortLine = [&](int64_t, Indices line) {
    Position places(line.size(), 0);
    for (size_t second = 0; second < line.size(); ++second) {
      for (size_t first = 0; first < second; ++first) {
        FailureOr<bool> stays = mayLead(line[first], line[second]),
                        swaps = mayLead(line[second], line[first]);
        if (failed(stays) || failed(swaps))
          return failure();
        ++places[*swaps && !*stays ? first : second];
      }
    }
    bool isOrder = isPermutationVector(places);
    for (auto [result, input] : llvm::zip_equal(results, inputs))
      for (auto [from, place] : llvm::zip_equal(line, places)) {
        if (isOrder)
          result->copyElement(line[place], *input, from);
        else
          result->setAllowance(from, kUnbounded);
      }
    return success();
  };
  if (failed(forEachLine(*inputs.front(), op.getDimension(), sortLine)))
    return failure();
  return frame.setResults(op, results);
}

static LogicalResult evaluateScan(tm_tensor::ScanOp op, Frame &frame) {
  SharedTensor x = frame.get(op.getInputs()[0]);
  std::array results = {frame.copy(op, frame.getView(op.getOutputs()[0])),
                        frame.copy(op, frame.getView(op.getOutputs()[1]))};
  FailureOr<Tensor> &y = results[0], &accumulator = results[1];
  Position lines(x->getShape());
  lines.erase(lines.begin() + op.getDimension());
  if (failed(y) || failed(accumulator) ||
      failed(frame.checkShape(op, "the output", *y, x->getShape())) ||
      failed(frame.checkShape(op, "the accumulator", *accumulator, lines)))
    return failure();
  auto scanLine = [&](int64_t number, Indices line) {
    y->store(line[0],
             op.getInclusive() ? x->load(line[0]) : accumulator->load(number));
    for (auto [last, next] : llvm::zip(line, line.drop_front())) {
      FailureOr<Scalar> total = evaluateBody(
          op, {y->load(last), x->load(op.getInclusive() ? next : last)}, frame);
      if (failed(total))
        return failure();
      y->store(next, *total);
      accumulator->store(number, *total);
    }
    return success();
  };
  if (failed(forEachLine(*x, op.getDimension(), scanLine)))
    return failure();
  return frame.setResults(op, results);
}

void reference::addIndexedOps(OpTable &table) {
  table.addUpstream(evaluatePack);
  table.addUpstream(evaluateUnpack);
  table.addUpstream(evaluateGather);
  table.addUpstream(evaluateScatter);
  table.addUpstream(evaluateCombine);
  table.addUpstream(evaluateSort);
  table.addUpstream(evaluateScan);
}
