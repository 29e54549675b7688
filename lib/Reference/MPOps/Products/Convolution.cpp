// The shapes of mp.conv, and mp.flatten_filter.

#include "MatrixProducts.h"

#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {

/// A tensor as `[count, channels, height, width]`. One of rank 3 has one row.
struct Images {
  static Images of(ArrayRef<int64_t> shape, bool channelsLast) {
    ArrayRef<int64_t> plane =
        shape.slice(channelsLast ? 1 : 2, shape.size() - 2);
    return {shape[0], channelsLast ? shape.back() : shape[1],
            plane.size() == 2 ? plane[0] : 1, plane.back(), channelsLast};
  }

  SmallVector<int64_t> getShape(int64_t rank) const {
    SmallVector<int64_t> shape = {count, height, width};
    if (rank == 3)
      shape.erase(shape.begin() + 1);
    shape.insert(channelsLast ? shape.end() : shape.begin() + 1, channels);
    return shape;
  }

  /// `pixel` counts through the rows.
  int64_t locate(int64_t image, int64_t channel, int64_t pixel) const {
    int64_t area = height * width;
    return channelsLast ? (image * area + pixel) * channels + channel
                        : (image * channels + channel) * area + pixel;
  }

  /// Of a filter: the position of its term `k`.
  int64_t locateTerm(int64_t filter, int64_t k) const {
    return locate(filter, k % channels, k / channels);
  }

  int64_t count, channels, height, width;
  bool channelsLast;
};

/// The attributes along one spatial dimension.
struct Axis {
  /// `axis` is 0 for the height and 1 for the width.
  static Axis of(ConvOp op, int64_t axis) {
    int64_t i = op.getType().getRank() == 4 ? axis : axis - 1;
    auto get = [&](std::optional<ArrayRef<int64_t>> list, int64_t at,
                   int64_t absent) {
      return list && i >= 0 ? (*list)[at] : absent;
    };
    return {get(op.getKernel(), i, 1), get(op.getStride(), i, 1),
            get(op.getDilation(), i, 1), get(op.getPadding(), 2 * i, 0),
            get(op.getPadding(), 2 * i + 1, 0)};
  }

  /// How many windows of `taps` fit in `size`.
  int64_t countWindows(int64_t size, int64_t taps) const {
    std::optional<int64_t> padded = llvm::checkedAdd(size, before + after);
    std::optional<int64_t> last = llvm::checkedMul(taps - 1, dilation);
    if (taps < 1 || !padded || !last || *last >= *padded)
      return 0;
    return (*padded - 1 - *last) / stride + 1;
  }

  /// Where in the input one tap of a window falls.
  int64_t locate(int64_t window, int64_t tap) const {
    return window * stride + tap * dilation - before;
  }

  int64_t kernel, stride, dilation, before, after;
};

} // namespace

static FailureOr<MatrixProducts> viewConv(ConvOp op, Frame &frame) {
  const Tensor &input = *frame.get(op.getInput());
  const Tensor &filter = *frame.get(op.getFilter());
  auto groups = static_cast<int64_t>(op.getGroups().value_or(1));
  Axis y = Axis::of(op, 0), x = Axis::of(op, 1);
  Images in = Images::of(input.getShape(), op.getChannelsLast());
  ArrayRef<int64_t> sizes = filter.getShape();
  int64_t area = y.kernel * x.kernel;
  Images w = op.getKernel()
                 ? Images{sizes[0], sizes[1] / area, y.kernel, x.kernel, true}
                 : Images::of(sizes, op.getFilterChannelsLast());
  auto refuse = [&](const Twine &reason) {
    return frame.fail(op) << reason << ": input has shape "
                          << formatShape(input.getShape())
                          << " and filter has shape " << formatShape(sizes);
  };
  // (C4)
  if (in.channels % groups != 0 || w.count % groups != 0)
    return refuse("the channels and the filters must divide into " +
                  Twine(groups) + " groups");
  if (w.channels != in.channels / groups ||
      (op.getKernel() && sizes[1] % area != 0))
    return refuse("a filter must have the channels of one group");
  // (C5)
  if (const Tensor *bias = frame.find(op.getBias());
      bias && failed(frame.checkShape(op, "bias", *bias, w.count)))
    return failure();
  // (C6)
  Images out{in.count, w.count, y.countWindows(in.height, w.height),
             x.countWindows(in.width, w.width), in.channelsLast};
  if (out.height == 0 || out.width == 0)
    return refuse(
        "the kernel must not be empty, and must fit the padded input");

  // A product that overflows belongs to a result that is empty or too large.
  auto multiply = [](int64_t a, int64_t b) {
    return llvm::checkedMul(a, b).value_or(INT64_MAX);
  };
  int64_t depth = multiply(w.channels, multiply(w.height, w.width));
  int64_t perGroup = w.count / groups;
  auto locateInput = [=](int64_t matrix, int64_t window, int64_t k) -> int64_t {
    int64_t tap = k / w.channels;
    int64_t row = y.locate(window / out.width, tap / w.width);
    int64_t column = x.locate(window % out.width, tap % w.width);
    if (row < 0 || row >= in.height || column < 0 || column >= in.width)
      return -1;
    return in.locate(matrix / groups,
                     matrix % groups * w.channels + k % w.channels,
                     row * in.width + column);
  };
  auto locateFilter = [=](int64_t group, int64_t f, int64_t k) {
    return w.locateTerm(group * perGroup + f, k);
  };
  auto locateResult = [=](int64_t matrix, int64_t window, int64_t f) {
    return out.locate(matrix / groups, matrix % groups * perGroup + f, window);
  };
  SmallVector<int64_t> batch = {in.count, groups};
  return MatrixProducts{
      {&input, batch, multiply(out.height, out.width), depth, {}, locateInput},
      {&filter, {groups}, perGroup, depth, {w.count}, locateFilter},
      batch,
      out.getShape(input.getRank()),
      locateResult};
}

static LogicalResult evaluateConv(ConvOp op, Frame &frame) {
  FailureOr<MatrixProducts> products = viewConv(op, frame);
  if (failed(products))
    return failure();
  return op.sumsIntegers() ? convolveIntegers(op, *products, frame)
                           : convolveFloats(op, *products, frame);
}

static LogicalResult evaluateFlatten(FlattenFilterOp op, Frame &frame) {
  const Tensor &filter = *frame.get(op.getFilter());
  Images w = Images::of(filter.getShape(), op.getChannelsLast());
  int64_t depth = w.channels * w.height * w.width;
  return frame.build(op, {w.count, depth}, [&](Tensor &result) {
    for (int64_t i = 0; i < result.getNumElements(); ++i)
      result.copyElement(i, filter, w.locateTerm(i / depth, i % depth));
  });
}

void reference::addConvolutionOps(OpTable &table) {
  table.add(evaluateConv, IntegerDoubts::Followed);
  table.add(evaluateFlatten, IntegerDoubts::Followed);
}
