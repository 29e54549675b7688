#include "Outputs.h"

#include "Npy/Npy.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Driver/Files.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

static constexpr int64_t kMaxElementsInFull = 256;
static constexpr int64_t kElementsAtEachEnd = 3;

/// The type of `result` with the sizes that it turned out to have.
static Type getActualType(const Parameter &result, const Tensor &value) {
  if (auto packed = dyn_cast<PackedType>(result.type))
    return packed.clone(value.getShape());
  if (auto array = dyn_cast<ShapedType>(result.type))
    return array.clone(value.getShape());
  return result.type;
}

static void printElements(raw_ostream &os, const Tensor &value, int64_t begin,
                          int64_t count) {
  for (int64_t position : llvm::seq(begin, begin + count))
    os << ' ' << value.formatElement(position);
}

static void printRows(raw_ostream &os, const Tensor &value) {
  int64_t length = value.getRank() == 0 ? 1 : value.getShape().back();
  for (int64_t begin = 0; begin < value.getNumElements(); begin += length) {
    os << ' ';
    if (value.getRank() >= 2) {
      std::string index = value.formatIndex(begin);
      os << ' ' << StringRef(index).rsplit(' ').first << " :]";
    }
    printElements(os, value, begin, length);
    os << '\n';
  }
}

static void printFloatRange(raw_ostream &os, const Tensor &value) {
  std::optional<int64_t> least, greatest;
  int64_t numNaN = 0;
  for (int64_t position = 0; position < value.getNumElements(); ++position) {
    APFloat element = value.getFloat(position);
    if (element.isNaN()) {
      ++numNaN;
      continue;
    }
    if (!least || element < value.getFloat(*least))
      least = position;
    if (!greatest || element > value.getFloat(*greatest))
      greatest = position;
  }
  os << "  ";
  if (least && greatest)
    os << "min " << value.formatElement(*least) << ", max "
       << value.formatElement(*greatest) << ", ";
  os << numNaN << " NaN\n";
}

void run::printResult(raw_ostream &os, const Parameter &result,
                      const Tensor &value) {
  os << result.label << ": " << getActualType(result, value) << '\n';
  if (value.getNumElements() <= kMaxElementsInFull) {
    printRows(os, value);
    return;
  }
  os << ' ';
  printElements(os, value, 0, kElementsAtEachEnd);
  os << " ...";
  printElements(os, value, value.getNumElements() - kElementsAtEachEnd,
                kElementsAtEachEnd);
  os << '\n';
  if (value.isFloat())
    printFloatRange(os, value);
}

void run::writeOutputs(ArrayRef<Parameter> results,
                       ArrayRef<SharedTensor> values,
                       ArrayRef<std::string> paths) {
  std::vector<FileToWrite> files;
  files.reserve(paths.size());
  for (size_t i = 0; i < paths.size(); ++i)
    files.push_back({paths[i], results[i].label,
                     [&, i](raw_ostream &os) { writeNpy(os, *values[i]); }});
  if (Error error = writeFiles(files))
    fail("{0}", toString(std::move(error)));
}
