#include "WeightErrors.h"

#include "mp/Reference/Interpreter.h"

using namespace mlir;
using namespace mlir::mp;

constexpr int64_t kRowsAtOnce = 16;

static OwningOpRef<func::FuncOp> buildPacker(Type element, PackedType type) {
  constexpr int64_t kAnySizes[] = {ShapedType::kDynamic, ShapedType::kDynamic};
  OpBuilder b(type.getContext());
  Location loc = b.getUnknownLoc();
  type = type.clone(kAnySizes);
  auto function = func::FuncOp::create(
      loc, "pack",
      b.getFunctionType(RankedTensorType::get(kAnySizes, element), type));
  b.setInsertionPointToEnd(function.addEntryBlock());
  Value packed = PackWeightsOp::create(b, loc, type, function.getArgument(0));
  func::ReturnOp::create(b, loc, packed);
  return function;
}

WeightErrors::WeightErrors(DenseElementsAttr source, bool transposed,
                           PackedType before, PackedType after)
    : source(source), transposed(transposed),
      packers{buildPacker(source.getElementType(), before),
              buildPacker(source.getElementType(), after)} {}

LogicalResult WeightErrors::addRows() {
  int64_t first = std::ssize(rows), sizeOfK = getK();
  int64_t count = std::min(kRowsAtOnce, getNumRows() - first);
  std::optional<reference::Tensor> block = llvm::expectedToOptional(
      reference::Tensor::create(source.getElementType(), {count, sizeOfK}));
  if (!block)
    return failure();
  auto values = source.getValues<APFloat>();
  for (int64_t n = first; n < first + count; ++n)
    for (int64_t k = 0; k < sizeOfK; ++k)
      block->setFloat(
          (n - first) * sizeOfK + k,
          values[transposed ? k * getNumRows() + n : n * sizeOfK + k]);

  reference::SharedTensor given = share(std::move(*block));
  reference::Outcome before = reference::interpret(*packers[0], given, {});
  reference::Outcome after = reference::interpret(*packers[1], given, {});
  if (before.status != MP_OK || after.status != MP_OK ||
      after.warnings[MP_WARNING_CLAMPED] > before.warnings[MP_WARNING_CLAMPED])
    return failure();
  rows.resize(first + count);
  for (int64_t i = 0; i < count * sizeOfK; ++i) {
    long double value = after.results[0]->getFloat(i).convertToDouble();
    long double change =
        value - before.results[0]->getFloat(i).convertToDouble();
    Row &row = rows[first + i / sizeOfK];
    row.drift += change;
    row.change += std::abs(change);
    row.magnitude += std::abs(value);
  }
  return success();
}

FailureOr<WeightErrors::Row> WeightErrors::getRow(int64_t n) {
  while (n >= std::ssize(rows))
    if (failed(addRows()))
      return failure();
  return rows[n];
}
