#include "Inputs.h"

#include "Npy/Npy.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

static Tensor readInput(const Parameter &arg, StringRef path) {
  std::string context = llvm::formatv("{0}, for {1}: ", path, arg.label);
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    fail("{0}cannot read it: {1}", context, file.getError().message());
  return orFail(readNpy((*file)->getBuffer(), arg.pattern), context);
}

SmallVector<SharedTensor> run::readInputs(ArrayRef<Parameter> args,
                                          ArrayRef<std::string> paths) {
  if (paths.size() != args.size())
    fail("expected {0}, one for each argument, but got {1} ({2}){3}",
         formatCount(args.size(), "--input file"), paths.size(),
         llvm::join(paths, ", "), listTypes(args));
  SmallVector<SharedTensor> values;
  for (auto [arg, path] : llvm::zip_equal(args, paths))
    values.push_back(share(readInput(arg, path)));
  return values;
}

static constexpr StringRef kDefaultShape = "_";

static StringRef getShapeText(ArrayRef<std::string> shapes, size_t position) {
  return position < shapes.size() ? StringRef(shapes[position]) : kDefaultShape;
}

bool run::usesDefaultSize(ArrayRef<Parameter> args,
                          ArrayRef<std::string> shapes) {
  return llvm::any_of(llvm::enumerate(args), [&](const auto &arg) {
    return getShapeText(shapes, arg.index()) == kDefaultShape &&
           ShapedType::isDynamicShape(arg.value().pattern.shape);
  });
}

/// `text` is like `4x768`, or is `_` for the declared and default sizes.
static SmallVector<int64_t> chooseShape(const Parameter &arg, StringRef text) {
  if (text == kDefaultShape)
    return llvm::map_to_vector(arg.pattern.shape, [](int64_t size) {
      return ShapedType::isDynamic(size) ? kDefaultSize : size;
    });

  SmallVector<int64_t> shape;
  for (StringRef size : llvm::split(text, 'x'))
    if (size.getAsInteger(10, shape.emplace_back()) || shape.back() < 0)
      fail("--shape '{0}', for {1}: expected sizes such as 4x768, "
           "or _ for the default",
           text, arg.label);
  if (!arg.pattern.admits(shape))
    fail("--shape '{0}', for {1}: expected shape {2}, but found {3}", text,
         arg.label, formatShape(arg.pattern.shape), formatShape(shape));
  return shape;
}

/// Moves `x` from between -1 and 1 to the same place in `range`. An infinite
/// end counts as near the other.
static double moveInto(const DeclaredRange &range, double x) {
  double low = cast<FloatAttr>(range.low).getValueAsDouble();
  double high = cast<FloatAttr>(range.high).getValueAsDouble();
  if (low == high)
    return low;
  if (std::isinf(low))
    low = std::min(-1.0, high - 1);
  if (std::isinf(high))
    high = std::max(1.0, low + 1);
  return std::clamp(std::lerp(low, high, (x + 1) / 2), low, high);
}

static APInt moveInto(const DeclaredRange &range, uint64_t bits) {
  APInt low = cast<IntegerAttr>(range.low).getValue();
  uint64_t span =
      (cast<IntegerAttr>(range.high).getValue() - low).getZExtValue();
  return low + (span == UINT64_MAX ? bits : bits % (span + 1));
}

// The standard fixes the engine's bits but not its distributions, so this maps
// bits to values itself: a seed gives the same inputs everywhere.
static void fillAtRandom(Tensor &tensor,
                         const std::optional<DeclaredRange> &range,
                         std::mt19937_64 &engine) {
  for (int64_t position = 0; position < tensor.getNumElements(); ++position) {
    uint64_t bits = engine();
    if (tensor.isFloat()) {
      double x = std::ldexp(static_cast<double>(bits >> 11), -52) - 1;
      if (!range && !APFloat::semanticsHasSignedRepr(tensor.getSemantics()))
        x = 1 + std::abs(x);
      APFloat value(range ? moveInto(*range, x) : x);
      bool inexact = false;
      value.convert(tensor.getSemantics(), APFloat::rmNearestTiesToEven,
                    &inexact);
      tensor.setFloat(position, value);
    } else if (range) {
      tensor.setBits(position, moveInto(*range, bits));
    } else {
      // Narrow integers are data, and wide ones may be sizes or indices.
      unsigned width = tensor.getBits(position).getBitWidth();
      tensor.setBits(position,
                     APInt(width, bits >> (64 - (width <= 16 ? width : 4))));
    }
  }
}

SmallVector<SharedTensor> run::drawInputs(ArrayRef<Parameter> args,
                                          ArrayRef<std::string> shapes,
                                          uint64_t seed) {
  if (shapes.size() > args.size())
    fail("expected at most {0}, one for each argument, but got "
         "{1}{2}",
         formatCount(args.size(), "--shape option"), shapes.size(),
         listTypes(args));
  std::mt19937_64 engine(seed);
  SmallVector<SharedTensor> values;
  for (auto [i, arg] : llvm::enumerate(args)) {
    SmallVector<int64_t> shape = chooseShape(arg, getShapeText(shapes, i));
    Tensor tensor = orFail(Tensor::create(arg.pattern.elementType, shape),
                           arg.label + ": ");
    fillAtRandom(tensor, arg.range, engine);
    values.push_back(share(std::move(tensor)));
  }
  return values;
}
