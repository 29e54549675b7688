#include "View.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

View View::dense(SharedTensor base, int64_t offset, ArrayRef<int64_t> sizes) {
  View view{std::move(base), offset, {}, {}};
  view.sizes.assign(sizes);
  view.strides.resize(view.sizes.size());
  std::exclusive_scan(view.sizes.rbegin(), view.sizes.rend(),
                      view.strides.rbegin(), int64_t{1}, std::multiplies());
  return view;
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
  std::ignore = forEachIndex(sizes, [&](ArrayRef<int64_t> index) {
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
                        function_ref<LogicalResult(ArrayRef<int64_t>)> visit) {
  if (llvm::is_contained(sizes, 0))
    return success();
  SmallVector<int64_t> index(sizes.size(), 0);
  while (succeeded(visit(index))) {
    int64_t dim = std::ssize(sizes) - 1;
    for (; dim >= 0 && ++index[dim] == sizes[dim]; --dim)
      index[dim] = 0;
    if (dim < 0)
      return success();
  }
  return failure();
}
