#include "BodySlice.h"

#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Support/Linalg.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;

BodySlice::BodySlice(linalg::LinalgOp op, Value root, bool countsUnitLoops)
    : op(op), root(root), loops(op.getNumLoops()) {
  add(root);
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    if (size == 1)
      loops[loop] = countsUnitLoops && (loops[loop] || isGather());
}

void BodySlice::add(Value value) {
  if (value.getParentBlock() != op.getBlock())
    return;
  if (auto element = dyn_cast<BlockArgument>(value)) {
    OpOperand *input = op.getMatchingOpOperand(element);
    (op.isScalar(input) ? scalars : tensors).insert(input);
    movable &= op.isDpsInput(input);
    for (unsigned loop = 0; loop < loops.size(); ++loop)
      if (op.getMatchingIndexingMap(input).isFunctionOfDim(loop))
        loops.set(loop);
    return;
  }
  Operation *producer = value.getDefiningOp();
  if (ops.contains(producer))
    return;
  if (auto index = dyn_cast<linalg::IndexOp>(producer))
    loops.set(index.getDim());
  movable &= producer->getNumRegions() == 0;
  for (Value operand : producer->getOperands())
    add(operand);
  ops.insert(producer);
}

bool BodySlice::isGather() const {
  return tensors.empty() && llvm::any_of(ops, llvm::IsaPred<tensor::ExtractOp>);
}

OpOperand *BodySlice::getLargestInput() const {
  for (OpOperand *input : tensors)
    if (llvm::all_of(loops.set_bits(), [&](unsigned loop) {
          return op.getMatchingIndexingMap(input).isFunctionOfDim(loop);
        }))
      return input;
  return nullptr;
}

bool BodySlice::hasPlainMaps() const {
  return llvm::all_of(tensors, [&](OpOperand *input) {
    return op.getMatchingIndexingMap(input).isProjectedPermutation(
        /*allowZeroInResults=*/true);
  });
}

bool BodySlice::joins(unsigned outer, unsigned inner) const {
  return llvm::any_of(ops, [&](Operation *step) {
    auto reads = [&](unsigned loop) {
      return llvm::any_of(step->getOperands(), [&](Value operand) {
        auto index = operand.getDefiningOp<linalg::IndexOp>();
        return index && index.getDim() == loop;
      });
    };
    return isa<affine::AffineApplyOp>(step) && reads(outer) && reads(inner);
  });
}

SmallVector<ReassociationIndices>
mp::getReassociation(ArrayRef<JoinedLoops> dims) {
  SmallVector<ReassociationIndices> reassociation;
  int64_t next = 0;
  for (const JoinedLoops &dim : dims) {
    reassociation.emplace_back();
    for (size_t i = 0; i < dim.size(); ++i)
      reassociation.back().push_back(next++);
  }
  return reassociation;
}

Value BodySlice::materialize(Emitter &e, ArrayRef<JoinedLoops> dims,
                             ArrayRef<Index> sizes) const {
  if (tensors.empty())
    return build(e, dims, sizes);

  SmallVector<JoinedLoops> apart;
  SmallVector<unsigned> order;
  for (const JoinedLoops &dim : dims) {
    llvm::append_range(order, dim);
    for (unsigned loop : dim)
      apart.push_back({loop});
  }
  // An input is collapsed in place only if the joined sizes are static. After
  // the collapse, no guard could compare dynamic sizes one by one.
  OpOperand *input = getInputOf(op, root);
  bool isInPlace =
      input &&
      op.getMatchingIndexingMap(input) ==
          AffineMap::getMultiDimMapWithTargets(loops.size(), order,
                                               e.getContext()) &&
      llvm::all_of(llvm::seq(dims.size()), [&](size_t dim) {
        ReassociationIndices joined = getReassociation(dims)[dim];
        return joined.size() == 1 || llvm::all_of(joined, [&](int64_t i) {
                 return ShapedType::isStatic(op.getShape(input)[i]);
               });
      });
  Value values = isInPlace ? input->get() : build(e, apart, sizes);
  if (apart.size() == dims.size())
    return values;
  return tensor::CollapseShapeOp::create(e, values, getReassociation(dims));
}

IRMapping BodySlice::mapInputs(ValueRange elements) const {
  IRMapping mapping;
  for (auto [input, element] : llvm::zip(tensors, elements))
    mapping.map(op.getMatchingBlockArgument(input), element);
  for (OpOperand *input : scalars)
    mapping.map(op.getMatchingBlockArgument(input), input->get());
  return mapping;
}

/// Where `input` is read, in terms of the dimensions of `large`; or null.
static AffineMap locateIn(linalg::LinalgOp op, OpOperand *input,
                          OpOperand *large) {
  ArrayRef<AffineExpr> all = op.getMatchingIndexingMap(large).getResults();
  if (input == large)
    return AffineMap::getMultiDimIdentityMap(all.size(), op->getContext());
  SmallVector<AffineExpr> position;
  for (auto [index, size] : llvm::zip_equal(
           op.getMatchingIndexingMap(input).getResults(), op.getShape(input))) {
    if (index == 0 && size == 1) {
      position.push_back(index);
      continue;
    }
    // A guard will compare the sizes, which only a plain loop makes equal.
    size_t dim = llvm::find(all, index) - all.begin();
    if (dim == all.size() ||
        !(isa<AffineDimExpr>(index) ||
          (ShapedType::isStatic(size) && size == op.getShape(large)[dim])))
      return {};
    position.push_back(getAffineDimExpr(dim, op->getContext()));
  }
  return AffineMap::get(all.size(), 0, position, op->getContext());
}

// The ops will also run on the elements between the windows.
OpOperand *BodySlice::getWindowedInput() const {
  if (!movable ||
      !llvm::all_of(ops, [](Operation *step) { return worksOnVectors(*step); }))
    return nullptr;
  for (OpOperand *large : tensors)
    if (llvm::all_of(tensors, [&](OpOperand *input) {
          return locateIn(op, input, large);
        }))
      return large;
  return nullptr;
}

Value BodySlice::materializeLike(Emitter &e, OpOperand *input) const {
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (OpOperand *tensor : tensors) {
    inputs.push_back(tensor->get());
    maps.push_back(locateIn(op, tensor, input));
  }
  maps.push_back(locateIn(op, input, input));
  auto buildBody = [&](ValueRange elements) {
    IRMapping mapping = mapInputs(elements);
    for (Operation *step : ops)
      e.clone(*step, mapping);
    return mapping.lookup(root);
  };
  Value empty = buildLike(e, input->get(), root.getType());
  return buildGeneric(e, inputs, empty, maps, buildBody).getResult(0);
}

/// Composes the maps, so that `i / n * n + i % n` folds back to `i`.
static Value apply(Emitter &e, AffineMap map, ArrayRef<OpFoldResult> operands) {
  return getValueOrCreateConstantIndexOp(
      e, e.getLoc(),
      affine::makeComposedFoldedAffineApply(e, e.getLoc(), map, operands));
}

/// If there are tensors among the inputs, each of `dims` must be one loop.
Value BodySlice::build(Emitter &e, ArrayRef<JoinedLoops> dims,
                       ArrayRef<Index> sizes) const {
  SmallVector<OpFoldResult> shape;
  SmallVector<AffineExpr> exprs(loops.size(), e.getAffineConstantExpr(0));
  for (auto [dim, joined] : llvm::enumerate(dims)) {
    Index size = sizes[joined.front()];
    for (unsigned loop : llvm::drop_begin(joined))
      size = size * sizes[loop];
    std::optional<int64_t> constant = size.getConstant();
    shape.push_back(constant ? e.getIndexAttr(*constant) : size.getFolded());
    exprs[joined.front()] = e.getAffineDimExpr(dim);
  }
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (OpOperand *input : tensors) {
    inputs.push_back(input->get());
    maps.push_back(op.getMatchingIndexingMap(input).replaceDimsAndSymbols(
        exprs, {}, dims.size(), 0));
  }
  maps.push_back(e.getMultiDimIdentityMap(dims.size()));
  Value empty = tensor::EmptyOp::create(e, shape, root.getType());

  auto buildPositions = [&] {
    SmallVector<Value> positions(loops.size(), e.index(0));
    AffineExpr i = e.getAffineSymbolExpr(0), n = e.getAffineSymbolExpr(1);
    for (auto [dim, joined] : llvm::enumerate(dims)) {
      Value rest = e.loopIndex(dim);
      for (unsigned loop : llvm::reverse(llvm::drop_begin(joined))) {
        SmallVector<OpFoldResult> operands = {rest, sizes[loop].getFolded()};
        positions[loop] = apply(e, AffineMap::get(0, 2, i % n), operands);
        rest = apply(e, AffineMap::get(0, 2, i.floorDiv(n)), operands);
      }
      positions[joined.front()] = rest;
    }
    return positions;
  };
  auto buildBody = [&](ValueRange elements) {
    IRMapping mapping = mapInputs(elements);
    SmallVector<Value> positions = buildPositions();
    for (Operation *step : ops) {
      if (auto index = dyn_cast<linalg::IndexOp>(step)) {
        mapping.map(index.getResult(), positions[index.getDim()]);
      } else if (auto affine = dyn_cast<affine::AffineApplyOp>(step)) {
        auto operands = llvm::map_to_vector(
            affine.getOperands(), [&](Value operand) -> OpFoldResult {
              return mapping.lookupOrDefault(operand);
            });
        mapping.map(affine.getResult(), apply(e, affine.getMap(), operands));
      } else {
        e.clone(*step, mapping);
      }
    }
    return mapping.lookupOrDefault(root);
  };
  return buildGeneric(e, inputs, empty, maps, buildBody).getResult(0);
}
