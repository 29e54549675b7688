#include "View.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

View View::dense(SharedTensor base, int64_t offset, ArrayRef<int64_t> sizes) {
  return {std::move(base), offset, llvm::to_vector<4>(sizes),
          computeStrides(sizes)};
}

bool View::isDense() const {
  int64_t reach = 1;
  for (auto [size, stride] : llvm::reverse(llvm::zip_equal(sizes, strides))) {
    if (size > 1 && stride != reach)
      return isEmpty();
    reach *= size;
  }
  return true;
}

bool View::isInBounds() const {
  if (llvm::any_of(sizes, [](int64_t size) { return size < 0; }))
    return false;
  int64_t first = offset, last = offset;
  for (auto [size, stride] : llvm::zip_equal(sizes, strides)) {
    int64_t span = 0, &end = stride < 0 ? first : last;
    if (llvm::MulOverflow(size - 1, stride, span) ||
        llvm::AddOverflow(end, span, end))
      return isEmpty();
  }
  return isEmpty() || (first >= 0 && last < base->getNumElements());
}

void View::forEach(function_ref<void(int64_t)> visit) const {
  std::ignore = forEachIndex(sizes, [&](Indices index, int64_t) {
    visit(std::inner_product(index.begin(), index.end(), strides.begin(),
                             offset));
    return success();
  });
}

void View::copyTo(Tensor &tensor) const {
  int64_t next = 0;
  forEach([&](int64_t at) { tensor.copyElement(next++, *base, at); });
}

void View::copyFrom(const Tensor &tensor) const {
  int64_t next = 0;
  forEach([&](int64_t at) { getMemory().copyElement(at, tensor, next++); });
}

LogicalResult
reference::forEachIndex(ArrayRef<int64_t> sizes,
                        function_ref<LogicalResult(Indices, int64_t)> visit) {
  if (llvm::is_contained(sizes, 0))
    return success();
  SmallVector<int64_t> index(sizes.size(), 0);
  for (int64_t position = 0; succeeded(visit(index, position)); ++position) {
    int64_t dim = std::ssize(sizes) - 1;
    for (; dim >= 0 && ++index[dim] == sizes[dim]; --dim)
      index[dim] = 0;
    if (dim < 0)
      return success();
  }
  return failure();
}

int64_t reference::locateBroadcast(ArrayRef<int64_t> sizes,
                                   ArrayRef<int64_t> whole, int64_t position) {
  int64_t found = 0, stride = 1;
  for (auto [own, size] :
       llvm::zip(llvm::reverse(sizes), llvm::reverse(whole))) {
    found += own == 1 ? 0 : position % size * stride;
    stride *= own;
    position /= size;
  }
  return found;
}
