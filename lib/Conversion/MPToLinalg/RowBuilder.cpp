#include "RowBuilder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <limits>

using namespace mlir;
using namespace mlir::mp;
using arith::FastMathFlags;

RowBuilder::RowBuilder(Emitter &e, RowSignature given, RowForm form)
    : e(e), signature(std::move(given)), form(form),
      fusable(form == RowForm::Fused ? FastMathFlags::contract
                                     : FastMathFlags::none) {
  const RowTensor &leader = signature.getLeader();
  SmallVector<ReassociationIndices> groups = getGroups(leader);
  RankedTensorType type = leader.getType();
  if (!groups.empty())
    type = tensor::CollapseShapeOp::inferCollapsedType(type, groups);
  shape.assign(type.getShape());
  for (int64_t dim = 0; dim < leader.getType().getRank(); ++dim) {
    Index size = e.dim(leader.value, dim);
    if (dim < type.getRank())
      sizes.push_back(size);
    else
      sizes.back() = sizes.back() * size;
  }
}

SmallVector<unsigned> RowBuilder::getLoops(Per per) const {
  SmallVector<unsigned> loops;
  for (unsigned loop = 0; loop < shape.size(); ++loop)
    if (per == Per::Element ||
        per == (loop == signature.getFirstColumnDim() ? Per::Column : Per::Row))
      loops.push_back(loop);
  return loops;
}

SmallVector<ReassociationIndices>
RowBuilder::getGroups(const RowTensor &tensor) const {
  int64_t numColumnDims = signature.getNumColumnDims();
  if (numColumnDims == 1 || tensor.per == Per::Row || signature.isFlat(tensor))
    return {};
  int64_t rank = tensor.getType().getRank();
  SmallVector<ReassociationIndices> groups(rank - numColumnDims + 1);
  for (int64_t dim = 0; dim < rank; ++dim)
    groups[std::min(dim, rank - numColumnDims)].push_back(dim);
  return groups;
}

Value RowBuilder::buildEmpty(Per per, Type elementType) {
  SmallVector<int64_t> ownShape;
  SmallVector<Index> ownSizes;
  for (unsigned loop : getLoops(per)) {
    ownShape.push_back(shape[loop]);
    ownSizes.push_back(sizes[loop]);
  }
  return mp::buildEmpty(e, RankedTensorType::get(ownShape, elementType),
                        ownSizes);
}

RowExpr RowBuilder::wrap(Per per, Value stored) {
  nodes.push_back({per, getElementTypeOrSelf(stored), stored, {}, nullptr});
  return {*this, nodes.back()};
}

RowExpr RowBuilder::apply(ArrayRef<RowExpr> operands, Type elementType,
                          std::function<Value(ValueRange)> emit) {
  unsigned varies = 0;
  for (RowExpr operand : operands)
    varies |= llvm::to_underlying(operand.node->per);
  auto per = static_cast<Per>(varies);
  assert(per != Per::Op && "a formula computes nothing from constants alone");
  // Work for a row, such as a square root, is not repeated for each element.
  for (RowExpr operand : operands)
    if (operand.node->per == Per::Row && per == Per::Element)
      keep(operand);

  nodes.push_back({per, elementType, nullptr, SmallVector<RowExpr, 2>(operands),
                   std::move(emit)});
  RowExpr expr(*this, nodes.back());
  return form == RowForm::Decomposed ? keep(expr) : expr;
}

Value RowBuilder::buildLoops(RowExpr expr, Per per, Value init,
                             Combiner combine) {
  DenseMap<Node *, Value> values;
  SetVector<Node *> inputs;
  auto findInputs = [&](auto &self, Node *node) -> void {
    if (node->per == Per::Op)
      values[node] = node->stored;
    else if (node->stored)
      inputs.insert(node);
    else
      for (RowExpr operand : node->operands)
        self(self, operand.node);
  };
  findInputs(findInputs, expr.node);

  SmallVector<unsigned> loops = getLoops(expr.node->per);
  auto getMap = [&](Per accessed) {
    if (accessed == expr.node->per)
      return e.getMultiDimIdentityMap(loops.size());
    return AffineMap::getMultiDimMapWithTargets(
        loops.size(), getLoops(accessed), e.getContext());
  };
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (Node *input : inputs) {
    tensors.push_back(input->stored);
    maps.push_back(getMap(input->per));
  }
  maps.push_back(getMap(per));
  // A reduction along a row has its loop last, wherever the row lies.
  if (per == Per::Row && expr.node->per == Per::Element) {
    SmallVector<unsigned> order = getLoops(Per::Row);
    llvm::append_range(order, getLoops(Per::Column));
    AffineMap toDims =
        inversePermutation(AffineMap::getPermutationMap(order, e.getContext()));
    for (AffineMap &map : maps)
      map = map.compose(toDims);
  }

  auto evaluate = [&](auto &self, Node *node) -> Value {
    if (Value known = values.lookup(node))
      return known;
    SmallVector<Value> operands;
    for (RowExpr operand : node->operands)
      operands.push_back(self(self, operand.node));
    return values[node] = node->emit(operands);
  };
  auto body = [&](ValueRange elements) {
    for (auto [input, element] : llvm::zip_first(inputs, elements))
      values[input] = element;
    return combine(elements.back(), evaluate(evaluate, expr.node));
  };
  return buildGeneric(e, tensors, init, maps, body).getResult(0);
}

RowExpr RowBuilder::keep(RowExpr expr) {
  Node &node = *expr.node;
  if (!node.stored)
    node.stored =
        buildLoops(expr, node.per, buildEmpty(node.per, node.elementType),
                   [](Value, Value element) { return element; });
  return expr;
}

RowExpr RowBuilder::convert(RowExpr expr, Type elementType) {
  if (expr.node->elementType == elementType)
    return expr;
  return apply(expr, elementType, [this, elementType](ValueRange values) {
    return e.convertFloat(values[0], elementType);
  });
}

RowExpr RowBuilder::load(Value operand, Per per) {
  if (auto groups = getGroups({"", operand, per}); !groups.empty())
    operand = tensor::CollapseShapeOp::create(e, operand, groups);
  return convert(wrap(per, operand), signature.acc);
}

Value RowBuilder::store(RowExpr expr, Value result) {
  const RowTensor &tensor =
      signature.results[cast<OpResult>(result).getResultNumber()];
  assert(tensor.per == expr.node->per);
  RankedTensorType type = tensor.getType();
  Value value = keep(convert(expr, type.getElementType())).node->stored;
  if (auto groups = getGroups(tensor); !groups.empty()) {
    const RowTensor &leader = signature.getLeader();
    SmallVector<int64_t> expanded;
    SmallVector<OpFoldResult> expandedSizes;
    for (int64_t dim : signature.getDims(tensor.per)) {
      expanded.push_back(leader.getType().getDimSize(dim));
      expandedSizes.push_back(e.dim(leader.value, dim).getFolded());
    }
    value = tensor::ExpandShapeOp::create(e, type.clone(expanded), value,
                                          groups, expandedSizes);
  }
  return e.createOrFold<tensor::CastOp>(type, value);
}

RowExpr RowBuilder::constant(double value) {
  return wrap(Per::Op, e.floatConstant(signature.acc, value));
}

RowExpr RowBuilder::getEpsilon() {
  return wrap(Per::Op, buildRounded(e, signature.epsilon, signature.acc));
}

RowExpr RowBuilder::getNumColumns() {
  Value count = e.createOrFold<arith::IndexCastOp>(
      e.getI64Type(), Value(sizes[signature.getFirstColumnDim()]));
  return wrap(Per::Op, e.createOrFold<arith::SIToFPOp>(signature.acc, count));
}

RowExpr RowBuilder::fusableProduct(RowExpr a, RowExpr b) {
  return apply({a, b}, signature.acc, [this](ValueRange values) -> Value {
    return arith::MulFOp::create(e, values[0], values[1], fusable);
  });
}

RowExpr RowBuilder::multiplyAdd(RowExpr a, RowExpr b, RowExpr c) {
  return apply({fusableProduct(a, b), c}, signature.acc,
               [this](ValueRange values) -> Value {
                 return arith::AddFOp::create(e, values[0], values[1], fusable);
               });
}

RowExpr RowBuilder::reduce(Per per, RowExpr terms, double neutral,
                           Combiner combine) {
  assert(terms.node->per == Per::Element);
  Value start = e.floatConstant(signature.acc, neutral);
  Value init = buildFilled(e, start, buildEmpty(per, signature.acc));
  return wrap(per, buildLoops(terms, per, init, combine));
}

// `reassoc` keeps a term that is a product from making this a contraction.
RowExpr RowBuilder::sum(Per per, RowExpr a) {
  return reduce(per, a, 0, [&](Value total, Value term) -> Value {
    return arith::AddFOp::create(e, total, term, FastMathFlags::reassoc);
  });
}

RowExpr RowBuilder::sum(Per per, RowExpr a, RowExpr b) {
  return reduce(per, fusableProduct(a, b), 0,
                [&](Value total, Value term) -> Value {
                  return arith::AddFOp::create(
                      e, total, term, fusable | arith::FastMathFlags::reassoc);
                });
}

RowExpr RowBuilder::rowMax(RowExpr a) {
  return reduce(Per::Row, a, -std::numeric_limits<double>::infinity(),
                [&](Value greatest, Value term) -> Value {
                  return arith::MaxNumFOp::create(e, greatest, term,
                                                  FastMathFlags::reassoc);
                });
}

RowExpr RowExpr::operator+(RowExpr other) const {
  return builder->apply<arith::AddFOp>({*this, other});
}
RowExpr RowExpr::operator-(RowExpr other) const {
  return builder->apply<arith::SubFOp>({*this, other});
}
RowExpr RowExpr::operator*(RowExpr other) const {
  return builder->apply<arith::MulFOp>({*this, other});
}
RowExpr RowExpr::operator/(RowExpr other) const {
  return builder->apply<arith::DivFOp>({*this, other});
}
RowExpr RowExpr::operator-() const {
  return builder->apply<arith::NegFOp>(*this);
}
