// The formulas of the norms, softmax and their gradients, as NormOps.td gives
// them. Both mp-to-linalg and mp-decompose build from these.

#include "RowBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

namespace {

// Each statement has at most one operand that emits ops, because C++ leaves the
// order of evaluation open and the IR should not depend on the host compiler.
class Formulas {
public:
  Formulas(Emitter &e, RowOpInterface op, RowForm form)
      : b(e, op.getSignature(), form) {}

  SmallVector<Value> build(LayerNormOp op) {
    RowExpr x = b.load(op.getX(), Per::Element);
    RowExpr m = average(x);
    RowExpr d = x - m;
    RowExpr c = b.keep(average(d));
    // As an FMA, this product could leave a constant row a variance above 0.
    RowExpr excess = c * c;
    RowExpr variance = b.keep(
        b.apply<arith::MaximumFOp>({average(d, d) - excess, b.constant(0)}));
    RowExpr r = reciprocalRoot(variance);
    RowExpr y = scaleAndShift((d - c) * r, op.getWeight(), op.getBias());
    return {b.store(y, op.getY()), b.store(m + c, op.getMean()),
            b.store(variance, op.getVariance())};
  }

  SmallVector<Value> build(LayerNormGradOp op) {
    RowExpr dy = b.load(op.getDy(), Per::Element);
    RowExpr x = b.load(op.getX(), Per::Element);
    RowExpr r = reciprocalRoot(b.load(op.getVariance(), Per::Row));
    RowExpr h = (x - b.load(op.getMean(), Per::Row)) * r;
    // This product is rounded for every use, so that it cancels its average.
    RowExpr u = scaleAndShift(dy, op.getWeight());
    RowExpr shift = average(u);
    RowExpr slope = -average(u, h);
    RowExpr dx = r * b.multiplyAdd(h, slope, u - shift);
    return {b.store(dx, op.getDx()),
            b.store(b.sum(Per::Column, dy, h), op.getDweight()),
            b.store(b.sum(Per::Column, dy), op.getDbias())};
  }

  SmallVector<Value> build(RmsNormOp op) {
    RowExpr x = b.load(op.getX(), Per::Element);
    RowExpr r = reciprocalRoot(average(x, x));
    return {b.store(scaleAndShift(x * r, op.getWeight()), op.getY())};
  }

  SmallVector<Value> build(RmsNormGradOp op) {
    RowExpr dy = b.load(op.getDy(), Per::Element);
    RowExpr x = b.load(op.getX(), Per::Element);
    RowExpr u = scaleAndShift(dy, op.getWeight());
    // Neither sum needs the other, so one pass gathers both.
    RowExpr overlap = average(u, x);
    RowExpr r = reciprocalRoot(average(x, x));
    RowExpr h = x * r;
    RowExpr dx = r * b.multiplyAdd(h, -(r * overlap), u);
    return {b.store(dx, op.getDx()),
            b.store(b.sum(Per::Column, dy, h), op.getDweight())};
  }

  SmallVector<Value> build(SoftmaxOp op) {
    RowExpr x = b.load(op.getX(), Per::Element);
    // The maximum skips a NaN, which reaches every result through the sum.
    RowExpr e = b.keep(b.apply<math::ExpOp>(x - b.rowMax(x)));
    return {b.store(e * reciprocal(b.sum(Per::Row, e)), op.getY())};
  }

  SmallVector<Value> build(SoftmaxGradOp op) {
    RowExpr dy = b.load(op.getDy(), Per::Element);
    RowExpr y = b.load(op.getY(), Per::Element);
    return {b.store(y * (dy - b.sum(Per::Row, dy, y)), op.getDx())};
  }

private:
  /// The average over each row of one operand, or of the product of two.
  template <typename... Operands>
  RowExpr average(Operands... operands) {
    RowExpr total = b.sum(Per::Row, operands...);
    return total / b.getNumColumns();
  }

  RowExpr reciprocal(RowExpr a) { return b.constant(1) / a; }

  /// Not `math.rsqrt`, which a target may approximate.
  RowExpr reciprocalRoot(RowExpr a) {
    return reciprocal(b.apply<math::SqrtOp>(a + b.getEpsilon()));
  }

  /// `a * weight + bias`, where either parameter may be null.
  RowExpr scaleAndShift(RowExpr a, Value weight, Value bias = nullptr) {
    if (!weight)
      return bias ? a + b.load(bias, Per::Column) : a;
    RowExpr scale = b.load(weight, Per::Column);
    return bias ? b.multiplyAdd(a, scale, b.load(bias, Per::Column))
                : a * scale;
  }

  RowBuilder b;
};

} // namespace

void mp::lowerRowOps(Operation *root, RowForm form) {
  root->walk([&](RowOpInterface op) {
    insertGuards(op);
    Emitter e(op);
    Formulas formulas(e, op, form);
    TypeSwitch<Operation *>(op)
        .Case<LayerNormOp, LayerNormGradOp, RmsNormOp, RmsNormGradOp, SoftmaxOp,
              SoftmaxGradOp>(
            [&](auto typed) { op->replaceAllUsesWith(formulas.build(typed)); })
        .DefaultUnreachable("a row op without a formula");
    op->erase();
  });
}
