#include "Inputs.h"

#include "mp/Analysis/Sums/SumOfProducts.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/Gather.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

Value mp::stripCasts(Value tensor) {
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>()) {
    if (!isa<RankedTensorType>(cast.getSource().getType()))
      break;
    tensor = cast.getSource();
  }
  return tensor;
}

Position mp::getLoopsAt(LinalgOp op, ArrayRef<AffineExpr> position) {
  Position loops(op.getNumLoops());
  for (auto [dim, expr] : llvm::enumerate(position))
    loops[getResultMap(op).getDimPosition(dim)] = expr;
  return loops;
}

/// `reader` reads `tensor` at `position`.
static Input follow(Operation *reader, Value tensor, Position position,
                    bool isShared) {
  for (Value source = stripCasts(tensor);; tensor = reader->getOperand(0)) {
    isShared =
        isShared || llvm::any_of(tensor.getUsers(), [&](Operation *user) {
          return !reader->isAncestor(user) && !isa<tensor::DimOp>(user);
        });
    if (tensor == source)
      return {tensor, std::move(position), isShared};
    reader = tensor.getDefiningOp();
  }
}

static Position substitute(ArrayRef<AffineExpr> position,
                           ArrayRef<AffineExpr> loops) {
  return llvm::map_to_vector(
      position, [&](AffineExpr expr) { return expr.replaceDims(loops); });
}

AffineExpr InputReader::toExpr(Index size) {
  if (std::optional<int64_t> constant = size.getConstant())
    return e.getAffineConstantExpr(*constant);
  symbols.push_back(size);
  return e.getAffineSymbolExpr(symbols.size() - 1);
}

AffineExpr InputReader::linearize(ArrayRef<AffineExpr> position,
                                  ArrayRef<Index> sizes) {
  AffineExpr flat = e.getAffineConstantExpr(0);
  for (auto [expr, size] : llvm::zip_equal(position, sizes))
    if (size.getConstant() != 1)
      flat = flat == 0 ? expr : flat * toExpr(size) + expr;
  return flat;
}

Input InputReader::read(LinalgOp op, OpOperand *operand,
                        ArrayRef<AffineExpr> loops) {
  return follow(
      op, operand->get(),
      substitute(op.getMatchingIndexingMap(operand).getResults(), loops),
      /*isShared=*/false);
}

std::optional<Input> InputReader::undoMove(const Input &input,
                                           bool allowExtension) {
  auto producer = input.tensor.getDefiningOp<LinalgOp>();
  if (!isPointwise(producer))
    return std::nullopt;
  Value element = getYielded(producer);
  if (allowExtension)
    element = stripFloatExtensions(element);
  if (element != getYielded(producer) && !isVectorizable(element.getType()))
    return std::nullopt;

  Position loops = getLoopsAt(producer, input.position);
  if (OpOperand *operand = getInputOf(producer, element)) {
    Input source = read(producer, operand, loops);
    source.isShared |= input.isShared;
    return source;
  }
  if (auto extract = element.getDefiningOp<tensor::ExtractOp>())
    if (auto position = matchGather(producer, extract, symbols))
      return follow(producer, extract.getTensor(), substitute(*position, loops),
                    input.isShared);
  return std::nullopt;
}

/// Whether `position` has all taps in their order, and otherwise zeros.
bool InputReader::areTaps(ArrayRef<AffineExpr> position) const {
  unsigned next = k + 1;
  for (AffineExpr expr : position)
    if (expr != 0 && expr != getAffineDimExpr(next++, expr.getContext()))
      return false;
  return !tapSizes.empty() && next == k + 1 + tapSizes.size();
}

/// Whether `position` is 0 only in dimensions whose size is 1.
static bool skipsNothing(ArrayRef<AffineExpr> position,
                         ArrayRef<int64_t> sizes) {
  return llvm::all_of(llvm::zip_equal(position, sizes), [](auto dim) {
    return std::get<0>(dim) != 0 || std::get<1>(dim) == 1;
  });
}

std::optional<Input> InputReader::undoReshape(const Input &input) {
  Position position;
  if (auto expand = input.tensor.getDefiningOp<tensor::ExpandShapeOp>()) {
    SmallVector<Index> sizes = e.indices(expand.getMixedOutputShape());
    for (const ReassociationIndices &group : expand.getReassociationIndices()) {
      auto part = ArrayRef(input.position).slice(group.front(), group.size());
      bool isK = areTaps(part) &&
                 skipsNothing(
                     part, getSizes(expand).slice(group.front(), group.size()));
      AffineExpr flat =
          isK ? e.getAffineDimExpr(k)
              : linearize(part,
                          ArrayRef(sizes).slice(group.front(), group.size()));
      // This undoes the divisions of an earlier reshape.
      position.push_back(flat.isPureAffine()
                             ? simplifyAffineExpr(flat, k + 1 + tapSizes.size(),
                                                  symbols.size())
                             : flat);
    }
    return follow(expand, expand.getSrc(), position, input.isShared);
  }

  auto collapse = input.tensor.getDefiningOp<tensor::CollapseShapeOp>();
  if (!collapse || llvm::is_contained(getSizes(collapse.getSrc()), 0))
    return std::nullopt;
  ArrayRef<int64_t> sizes = getSizes(collapse.getSrc());
  position.assign(sizes.size(), e.getAffineConstantExpr(0));
  for (auto [group, flat] :
       llvm::zip_equal(collapse.getReassociationIndices(), input.position)) {
    auto wide = llvm::filter_to_vector(
        group, [&](int64_t dim) { return sizes[dim] != 1; });
    int64_t inner = 1;
    for (int64_t dim : llvm::reverse(wide)) {
      position[dim] = flat.floorDiv(inner);
      if (dim == wide.front())
        break;
      if (ShapedType::isDynamic(sizes[dim]))
        return std::nullopt;
      position[dim] = position[dim] % sizes[dim];
      inner *= sizes[dim];
    }
  }
  return follow(collapse, collapse.getSrc(), position, input.isShared);
}

Input InputReader::undoMoves(Input input, bool allowExtension) {
  while (std::optional<Input> source = undoMove(input, allowExtension))
    input = *source;
  return input;
}

Input InputReader::undoAll(Input input, bool allowExtension) {
  input = undoMoves(input, allowExtension);
  std::optional<Input> source = undoReshape(input);
  return source ? undoAll(*source, allowExtension) : input;
}

/// The loop that runs through the dimensions from `begin` to `end` as one.
AffineExpr InputReader::findLoop(const Input &input, size_t begin,
                                 size_t end) const {
  auto position = ArrayRef(input.position).slice(begin, end - begin);
  auto sizes = getSizes(input.tensor).slice(begin, end - begin);
  if (!skipsNothing(position, sizes))
    return {};
  // Guards have compared the size of each tap with that of its dimension.
  if (areTaps(position))
    return getAffineDimExpr(k, e.getContext());
  if (!ShapedType::isStaticShape(sizes.drop_front()))
    return {};
  AffineExpr flat = position.front();
  for (auto [expr, size] : llvm::drop_begin(llvm::zip_equal(position, sizes)))
    flat = flat * size + expr;
  if (!flat.isPureAffine())
    return {};
  flat = simplifyAffineExpr(flat, k + 1 + tapSizes.size(), symbols.size());
  return isa<AffineDimExpr>(flat) ? flat : AffineExpr();
}

Position InputReader::getTapsOfK() {
  Position loops = llvm::to_vector(
      e.getMultiDimIdentityMap(k + 1 + tapSizes.size()).getResults());
  AffineExpr rest = loops[k];
  for (size_t tap = tapSizes.size(); tap-- > 0;) {
    // A size of 0 must not trap.
    AffineExpr size = toExpr(tap > 0 ? max(tapSizes[tap], 1) : e.index(1));
    loops[k + 1 + tap] = tap > 0 ? rest % size : rest;
    rest = rest.floorDiv(size);
  }
  return loops;
}

Input InputReader::split(Input input, const Input &operand) {
  unsigned numLoops = k + 1 + tapSizes.size();
  SmallVector<std::optional<int64_t>> least(numLoops, 0), most(numLoops);
  for (auto [expr, size] :
       llvm::zip_equal(operand.position, getSizes(operand.tensor)))
    if (auto loop = dyn_cast<AffineDimExpr>(expr); loop && size > 0)
      most[loop.getPosition()] = size - 1;
  auto isBelow = [&](AffineExpr rest, int64_t length) {
    auto bound = [&](bool isUpper) {
      return getBoundForAffineExpr(rest, numLoops, 0, least, most, isUpper);
    };
    return rest.isPureAffine() &&
           !AffineMap::inferFromExprList({rest}, e.getContext())[0]
                .getNumSymbols() &&
           bound(/*isUpper=*/false).value_or(-1) >= 0 &&
           bound(/*isUpper=*/true).value_or(length) < length;
  };

  SmallVector<int64_t> shape(getSizes(input.tensor));
  if (!ShapedType::isStaticShape(shape))
    return input;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (input.position[dim].getKind() != AffineExprKind::Add)
      continue;
    for (unsigned loop = 0; loop < numLoops; ++loop) {
      AffineExpr row = e.getAffineDimExpr(loop);
      int64_t length = getCoefficient(input.position[dim], loop).value_or(0);
      AffineExpr rest = input.position[dim].replace(row, row * 0);
      if (length < 2 || shape[dim] % length != 0 || !isBelow(rest, length))
        continue;
      SmallVector<ReassociationIndices> groups;
      for (int64_t own = 0; own < std::ssize(shape); ++own)
        groups.push_back({own + (own > dim ? 1 : 0)});
      groups[dim].push_back(dim + 1);
      shape[dim] /= length;
      shape.insert(shape.begin() + dim + 1, length);
      input.position[dim] = row;
      input.position.insert(input.position.begin() + dim + 1, rest);
      input.tensor = tensor::ExpandShapeOp::create(
          e, cast<ShapedType>(input.tensor.getType()).clone(shape),
          input.tensor, groups);
      break;
    }
  }
  return input;
}

Input InputReader::join(Input input) {
  SmallVector<ReassociationIndices> groups;
  Position position;
  size_t rank = input.position.size();
  for (size_t begin = 0, end = 0; begin < rank; begin = end) {
    AffineExpr loop;
    // A leading 0 may be any row of a slice, and is no reason to reshape.
    for (end = input.position[begin] == 0 ? begin + 1 : rank; end > begin + 1;
         --end) {
      loop = findLoop(input, begin, end);
      if (loop)
        break;
    }
    position.push_back(loop ? loop : input.position[begin]);
    groups.push_back(llvm::to_vector<2>(llvm::seq<int64_t>(begin, end)));
  }
  if (groups.size() < rank)
    input.tensor = tensor::CollapseShapeOp::create(e, input.tensor, groups);
  input.position = position;
  if (llvm::any_of(llvm::seq<unsigned>(tapSizes.size()),
                   [&](unsigned tap) { return input.uses(k + 1 + tap); }))
    input.position = substitute(position, getTapsOfK());
  return input;
}

Input InputReader::transposeIfScattered(const Input &filter) {
  ArrayRef<AffineExpr> position = filter.position;
  const AffineExpr *column = llvm::find_if(
      position, [&](AffineExpr expr) { return expr.isFunctionOfDim(k - 1); });
  if (column == position.end())
    return filter;
  int64_t last = column - position.begin(), rank = std::ssize(position);
  ArrayRef<AffineExpr> inner = position.drop_front(last + 1);
  auto isTap = [&](AffineExpr expr) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    return expr == 0 || (loop && loop.getPosition() > k);
  };
  if (inner.size() < 2 || areTaps(inner) || !llvm::all_of(inner, isTap))
    return filter;

  SmallVector<Index> sizes = e.dims(filter.tensor);
  Position result(position.take_front(last));
  result.append(
      {linearize(inner, ArrayRef(sizes).drop_front(last + 1)), *column});
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim = 0; dim <= last; ++dim)
    groups.push_back({dim});
  groups.push_back(llvm::to_vector<2>(llvm::seq(last + 1, rank)));
  Value matrix = tensor::CollapseShapeOp::create(e, filter.tensor, groups);

  auto order = llvm::to_vector(llvm::seq(last + 2));
  SmallVector<OpFoldResult> shape =
      tensor::getMixedSizes(e, e.getLoc(), matrix);
  std::swap(order[last], order[last + 1]);
  std::swap(shape[last], shape[last + 1]);
  Value empty = tensor::EmptyOp::create(e, shape, getElementTypeOrSelf(matrix));
  return {linalg::TransposeOp::create(e, matrix, empty, order)->getResult(0),
          result};
}
