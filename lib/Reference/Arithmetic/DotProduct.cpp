#include "DotProduct.h"

#include "OrderedSum.h"
#include "mp/Dialect/MP/IR/MP.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static SumModel getModel(Operation *op, FloatType acc, const Terms &terms,
                         std::vector<Summation> orders, bool flushSubnormals) {
  for (Summation &order : orders)
    if (flushSubnormals && order.arithmetic == Arithmetic::Nearest)
      order.arithmetic = Arithmetic::Flushing;
  SumModel model(acc, terms, orders);
  model.hasHiddenFactors = llvm::any_of(op->getOperandTypes(), [](Type type) {
    auto packed = dyn_cast<PackedType>(type);
    return packed && packed.hasScales();
  });
  return model;
}

DotProduct::DotProduct(Operation *op, FloatType type, const Terms &terms,
                       const TargetModel &target, bool reassociate,
                       bool flushSubnormals)
    : acc(type), fused(target.fusesMultiplyAdd && type.getWidth() >= 32),
      mayReorder(reassociate || target.reordersSums),
      flushSubnormals(flushSubnormals),
      judgesKernel(target.findOrders != nullptr),
      model(getModel(op, type, terms,
                     isExact() ? std::vector{Summation::inBlocks(type)}
                               : target.getOrders(op),
                     flushSubnormals)) {}

DotProduct::Line DotProduct::load(const Tensor &tensor, int64_t start,
                                  int64_t stride, int64_t length) const {
  return load(tensor, length, [&](int64_t k) { return start + k * stride; });
}

DotProduct::Line DotProduct::load(const Tensor &tensor, int64_t length,
                                  function_ref<int64_t(int64_t)> locate) const {
  const llvm::fltSemantics &type = FloatType(acc).getFloatSemantics();
  Line line;
  line.elements.reserve(length);
  for (int64_t k = 0; k < length; ++k) {
    int64_t position = locate(k);
    Element element = position < 0 ? Element{APFloat::getZero(type)}
                                   : Element::load(tensor, position);
    if (flushSubnormals)
      element = allowFlushToZero(element);
    line.hasAllowances |= element.allowance != 0;
    line.elements.push_back({roundTo(type, element.value), element.allowance});
  }
  return line;
}

Element DotProduct::operator()(const Line &a, const Line &b,
                               const Line &bias) const {
  OrderedSum products(acc);
  for (auto [x, y] : llvm::zip_equal(a.elements, b.elements))
    products.addProduct(x.value, y.value, fused);
  APFloat total = products.getTotal();
  for (const Element &addend : bias.elements)
    total = total + addend.value;
  if (isExact() && !a.hasAllowances && !b.hasAllowances && !bias.hasAllowances)
    return {total};

  TermBounds terms;
  for (auto [x, y] : llvm::zip_equal(a.elements, b.elements))
    terms.addProduct(x, y, model.leastFactor);
  for (const Element &addend : bias.elements)
    terms.add(addend);
  return terms.bound(total, std::ssize(a.elements), model, judgesKernel);
}
