// The mp-fuse-quantized pass.

#include "mp/Conversion/Passes.h"

#include "../Lowering.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_FUSEQUANTIZEDPASS
#include "mp/Conversion/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static bool varies(const QuantParameter &parameter) {
  return parameter.value && parameter.getRank() > 0;
}

template <typename Op>
static bool isPerTensor(Op op) {
  return llvm::none_of(op.getParameters().getPresent(), varies);
}

static bool isProductType(Value integers, bool isUnsigned) {
  Type element = getElementTypeOrSelf(integers);
  return element.isInteger(8) || (element.isInteger(16) && !isUnsigned);
}

/// Whether a parameter of an operand varies where the integer op has one value.
static bool variesWithinSum(MatmulOp op, DequantizeOp a, DequantizeOp b) {
  MatmulOperands operands(op);
  return (!isPerTensor(a) && a.getAxis() != operands.a.free) ||
         (!isPerTensor(b) && b.getAxis() != operands.b.free);
}

static bool variesWithinSum(ConvOp, DequantizeOp a, DequantizeOp b) {
  return !isPerTensor(a) || (!isPerTensor(b) && b.getAxis() != 0);
}

/// Why `op` cannot be fused, or null.
template <typename Op>
static const char *findObstacle(Op op, DequantizeOp a, DequantizeOp b) {
  if (op.getBias())
    return "it has a float bias";
  if (op.getAcc().isF64() || op.getType().getElementType().isF64())
    return "it computes in f64";
  for (DequantizeOp side : {a, b})
    if (!isProductType(side.getInput(), side.getIsUnsigned()))
      return "an operand is not i8, unsigned i8 or i16";
  if (variesWithinSum(op, a, b))
    return "a parameter varies along K or a batch dimension";
  return nullptr;
}

/// Whether the activation of `op` gives the same if `out` divides before it.
static bool commutes(Operation *op, QuantizeOp out) {
  auto conv = dyn_cast<ConvOp>(op);
  APFloat scale(0.0);
  return !conv || !conv.getActivation() ||
         (conv.getActivation() == Activation::Relu &&
          matchPattern(out.getScale(), m_ConstantFloat(&scale)) &&
          !scale.isNegative());
}

/// The `mp.quantize` that can become a part of the product, if any.
static QuantizeOp findRequantization(Operation *op, DequantizeOp a) {
  auto user =
      op->hasOneUse() ? dyn_cast<QuantizeOp>(*op->user_begin()) : nullptr;
  if (!user || user->getBlock() != op->getBlock() ||
      user.getInput() != op->getResult(0) || !isPerTensor(user) ||
      varies(a.getParameters().scale) ||
      !isProductType(user.getResult(), user.getIsUnsigned()) ||
      !commutes(op, user))
    return nullptr;
  return user;
}

/// A scale in f32: a scalar, or a tensor of rank 1.
static Value getScale(Emitter &e, Value scale) {
  auto type = dyn_cast<RankedTensorType>(scale.getType());
  if (type && type.getRank() == 0)
    return getScale(e, e.createOrFold<tensor::ExtractOp>(scale, ValueRange()));
  Type element = getElementTypeOrSelf(scale), f32 = e.getF32Type();
  Type to = type ? type.clone(f32) : f32;
  if (element.isF64())
    return e.createOrFold<arith::TruncFOp>(to, scale);
  return element == f32 ? scale : e.createOrFold<arith::ExtFOp>(to, scale);
}

/// Gives `scalar` the shape of `model`.
static Value splatLike(Emitter &e, Value scalar, Value model) {
  auto type = dyn_cast<RankedTensorType>(model.getType());
  if (!type)
    return scalar;
  SmallVector<Value> sizes;
  if (type.isDynamicDim(0))
    sizes.push_back(e.dim(model, 0));
  return e.createOrFold<tensor::SplatOp>(type, scalar, sizes);
}

template <typename Op>
static void chooseAccumulator(Op op, int64_t sizeK) {
  bool fits = ShapedType::isStatic(sizeK)
                  ? op.getParameters().alwaysFits(sizeK)
                  : getValueType(op->getOperand(0)).isInteger(8) &&
                        getValueType(op->getOperand(1)).isInteger(8);
  op.setAcc(IntegerType::get(op.getContext(), fits ? 32 : 64));
}

static bool isConstantBeyondF32(Value scale) {
  auto isBad = [](const APFloat &x) { return !x.isFinite(); };
  if (APFloat splat(0.0); matchPattern(scale, m_ConstantFloat(&splat)))
    return isBad(splat);
  DenseElementsAttr elements = getConstantElements(scale);
  return elements && llvm::any_of(elements.getValues<APFloat>(), isBad);
}

static void keepFloats(Operation *op, const char *reason) {
  emitRemark(op->getLoc(), "this product stays in floats: ") << reason;
}

namespace {
/// What the integer op is made of. `rowScale` and `out` may be null.
struct Fused {
  DequantizeOp a, b;
  QuantizeOp out;
  Value scale, rowScale;

  Value getOutZeroPoint() { return out ? out.getZeroPoint() : Value(); }
  IntegerRoundingAttr getRounding() {
    return out ? IntegerRoundingAttr::get(out.getContext(),
                                          IntegerRounding::NearestEven)
               : nullptr;
  }
  template <typename Op>
  static UnitAttr getUnsigned(Op op) {
    return op ? op.getIsUnsignedAttr() : nullptr;
  }
};
} // namespace

static Value buildFused(Emitter &e, MatmulOp op, Type type, Fused f) {
  auto fused = QuantizedMatmulOp::create(
      e, type, f.a.getInput(), f.b.getInput(), /*bias=*/Value(),
      f.a.getZeroPoint(), f.b.getZeroPoint(), f.scale, /*multiplier=*/Value(),
      /*shift=*/Value(), f.rowScale, f.getOutZeroPoint(),
      TypeAttr::get(e.getI32Type()), f.getRounding(), Fused::getUnsigned(f.a),
      Fused::getUnsigned(f.b), Fused::getUnsigned(f.out),
      op.getTransposeAAttr(), op.getTransposeBAttr());
  chooseAccumulator(fused, MatmulOperands(fused).getK());
  return fused;
}

static Value buildFused(Emitter &e, ConvOp op, Type type, Fused f) {
  auto fused = ConvOp::create(
      e, type, f.a.getInput(), f.b.getInput(), /*bias=*/Value(),
      f.a.getZeroPoint(), f.b.getZeroPoint(), f.scale, /*multiplier=*/Value(),
      /*shift=*/Value(), f.getOutZeroPoint(), TypeAttr::get(e.getI32Type()),
      op.getKernelAttr(), op.getStrideAttr(), op.getPaddingAttr(),
      op.getDilationAttr(), op.getGroupsAttr(), op.getChannelsLastAttr(),
      op.getFilterChannelsLastAttr(), op.getActivationAttr(),
      /*reassociate=*/UnitAttr(), /*flush_subnormals=*/UnitAttr(),
      f.getRounding(), Fused::getUnsigned(f.a), Fused::getUnsigned(f.b),
      Fused::getUnsigned(f.out));
  chooseAccumulator(fused, op.getK());
  return fused;
}

template <typename Op>
static void fuse(Op op) {
  auto a = op->getOperand(0).template getDefiningOp<DequantizeOp>();
  auto b = op->getOperand(1).template getDefiningOp<DequantizeOp>();
  if (!a || !b)
    return;
  if (const char *obstacle = findObstacle(op, a, b))
    return keepFloats(op, obstacle);
  QuantizeOp out = findRequantization(op, a);
  Operation *last = out ? out.getOperation() : op;
  Emitter e(last);
  e.setLoc(op.getLoc());

  Value scale = getScale(e, b.getScale()), rowScale = getScale(e, a.getScale());
  if (!isa<TensorType>(rowScale.getType()))
    scale = e.createOrFold<arith::MulFOp>(
        splatLike(e, std::exchange(rowScale, nullptr), scale), scale);
  if (out)
    scale = e.createOrFold<arith::DivFOp>(
        scale, splatLike(e, getScale(e, out.getScale()), scale));
  if (isConstantBeyondF32(scale))
    return keepFloats(op, "its scale is not finite in f32");

  Value result = last->getResult(0);
  result.replaceAllUsesWith(
      buildFused(e, op, result.getType(), {a, b, out, scale, rowScale}));
  for (Operation *old : SetVector<Operation *>(
           llvm::from_range, std::array<Operation *, 4>{last, op, a, b}))
    if (old->use_empty())
      old->erase();
}

namespace {
struct FuseQuantizedPass : mp::impl::FuseQuantizedPassBase<FuseQuantizedPass> {
  void runOnOperation() override {
    SmallVector<Operation *> products;
    getOperation()->walk([&](Operation *op) {
      if (isa<MatmulOp, ConvOp>(op))
        products.push_back(op);
    });
    for (Operation *op : products)
      TypeSwitch<Operation *>(op).Case<MatmulOp, ConvOp>(
          [](auto product) { fuse(product); });
  }
};
} // namespace
