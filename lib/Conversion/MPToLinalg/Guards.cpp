// The constraints of mp ops that dynamic sizes and scalars leave to run time.

#include "Lowering.h"

#include "mp/Dialect/MP/IR/AttentionOperands.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;

namespace {

/// A size, and how a message refers to it.
struct Size {
  Index value;
  std::string description;
};

class Guards {
public:
  explicit Guards(Operation *op) : op(op), e(op) {}

  void insert(mp::CastOp cast) { requireShapeOf(cast.getInput()); }

  void insert(QuantizeOp quantize) {
    requireShapeOf(quantize.getInput());
    requireParameters(quantize.getParameters().getPresent());
  }

  void insert(DequantizeOp dequantize) {
    requireShapeOf(dequantize.getInput());
    requireParameters(dequantize.getParameters().getPresent());
  }

  void insert(MatmulOp matmul) { insert(MatmulOperands(matmul)); }

  void insert(QuantizedMatmulOp matmul) {
    insert(MatmulOperands(matmul));
    requireParameters(matmul.getParameters().getPresent());
  }

  void insert(const MatmulOperands &operands) {
    Value lhs = operands.lhs, rhs = operands.rhs;
    MatmulOperandDims a = operands.a, b = operands.b;
    requireEqual(size(rhs, "rhs", b.reduced), size(lhs, "lhs", a.reduced));
    for (int64_t back = std::min(a.numBatch, b.numBatch); back > 0; --back) {
      Size x = size(lhs, "lhs", a.numBatch - back);
      Size y = size(rhs, "rhs", b.numBatch - back);
      Value eitherIsOne = e.either(equal(x.value, 1), equal(y.value, 1));
      require(e.either(equal(x.value, y.value), eitherIsOne),
              y.description + " must equal " + x.description +
                  ", unless one of them is 1");
    }
    if (Value bias = operands.bias)
      requireEqual(size(bias, "bias", 0),
                   b.free ? size(rhs, "rhs", *b.free) : constant(1));
    requireShape(getSizes(op->getResult(0)),
                 e.indices(operands.buildSizes(e, e.getLoc())));
  }

  void insert(LinearOp linear) {
    Value input = linear.getInput(), weights = linear.getWeights();
    int64_t last = linear.getInput().getType().getRank() - 1;
    requireEqual(size(input, "input", last), size(weights, "weights", 1));
    Size columns = size(weights, "weights", 0);
    if (Value bias = linear.getBias())
      requireEqual(size(bias, "bias", 0), columns);
    SmallVector<Index> sizes = e.dims(input);
    sizes.back() = columns.value;
    requireShape(linear.getType().getShape(), sizes);
  }

  void insert(PackWeightsOp pack) {
    int64_t rows = pack.getTransposed() ? 1 : 0;
    requireShape(
        pack.getType().getShape(),
        {e.dim(pack.getWeights(), rows), e.dim(pack.getWeights(), 1 - rows)});
  }

  void insert(UnpackWeightsOp unpack) {
    requireShape(unpack.getType().getShape(),
                 {size(unpack.getWeights(), "weights", 0).value,
                  size(unpack.getWeights(), "weights", 1).value});
  }

  void insert(LookupWeightsOp lookup) {
    SmallVector<Index> sizes = e.dims(lookup.getIndices());
    sizes.push_back(size(lookup.getWeights(), "weights", 1).value);
    requireShape(lookup.getType().getShape(), sizes);
  }

  void insert(RowOpInterface rowOp) {
    RowSignature signature = rowOp.getSignature();
    auto getSizes = [&](const RowTensor &tensor) {
      return e.indices(signature.buildSizes(e, e.getLoc(), tensor));
    };
    const RowTensor &leader = signature.getLeader();
    for (const RowTensor &operand : llvm::drop_begin(signature.operands)) {
      SmallVector<int64_t> dims = signature.getDims(operand.per);
      if (signature.isFlat(operand)) {
        requireEqual(
            size(operand.value, operand.name, 0),
            {getSizes(operand).front(),
             llvm::formatv(
                 "the product of dimensions {0} to {1} of {2}", dims.front(),
                 dims.back(),
                 describeArgument(leader.value).value_or(leader.name.str()))});
        continue;
      }
      for (auto [own, dim] : llvm::enumerate(dims)) {
        Size actual = size(operand.value, operand.name, own);
        requireEqual(actual, size(leader.value, leader.name, dim));
      }
    }
    for (const RowTensor &result : signature.results)
      requireShape(result.getType().getShape(), getSizes(result));
    if (auto epsilon = dyn_cast_if_present<Value>(signature.epsilon))
      requireEpsilon(epsilon, signature.acc);
  }

  void insert(AttentionOp attention) {
    SmallVector<Size> sizes = insert(AttentionOperands(attention));
    for (Value result : attention.getResults()) {
      requireShape(getSizes(result),
                   llvm::map_to_vector(sizes, std::mem_fn(&Size::value)));
      sizes.pop_back();
    }
  }

  void insert(AttentionGradOp gradient) {
    for (auto [dim, expected] :
         llvm::enumerate(insert(AttentionOperands(gradient))))
      requireEqual(size(gradient.getDy(), "dy", dim), expected);
    for (OpResult result : gradient->getResults())
      requireShapeOf(gradient.getOperand(result.getResultNumber() + 1),
                     result.getResultNumber());
  }

  /// Returns the sizes of attention's result.
  SmallVector<Size> insert(const AttentionOperands &a) {
    SmallVector<Size> sizes;
    for (int64_t dim = 0; dim < a.rank; ++dim) {
      sizes.push_back(size(a.query, "query", dim));
      Size own = size(a.key, "key", dim);
      if (dim < a.getNumBatchDims() || dim == a.getWidthDim())
        requireEqual(own, sizes.back());
      if (dim < a.getWidthDim())
        requireEqual(size(a.value, "value", dim), own);
      if (dim == a.getHeadDim()) {
        Index heads = sizes.back().value;
        require(equal(heads / max(own.value, 1) * own.value, heads),
                sizes.back().description + " must be a multiple of " +
                    own.description);
      }
    }
    sizes.back() = size(a.key, "key", a.getLengthDim());
    if (a.mask)
      requireMask(a.mask, sizes);
    if (auto scale = dyn_cast_if_present<Value>(a.scale))
      requireScale(scale, a.acc);
    sizes.back() = size(a.value, "value", a.getWidthDim());
    return sizes;
  }

private:
  Value compare(Value a, arith::CmpFPredicate predicate, double b) {
    return arith::CmpFOp::create(e, predicate, a,
                                 e.floatConstant(a.getType(), b));
  }

  void requireEpsilon(Value epsilon, Type acc) {
    Value rounded = e.convertFloat(epsilon, acc);
    Value isZero = compare(epsilon, arith::CmpFPredicate::OEQ, 0);
    Value isPositive = compare(rounded, arith::CmpFPredicate::OGT, 0);
    Value isFinite = compare(rounded, arith::CmpFPredicate::OLT, INFINITY);
    require(e.either(isZero, e.both(isPositive, isFinite)),
            llvm::formatv("{0} must be 0, or positive and finite in {1}",
                          describeArgument(epsilon).value_or("epsilon"), acc));
  }

  void requireScale(Value scale, Type acc) {
    Value magnitude = math::AbsFOp::create(e, e.convertFloat(scale, acc));
    require(compare(magnitude, arith::CmpFPredicate::OLT, INFINITY),
            llvm::formatv("{0} must be finite in {1}",
                          describeArgument(scale).value_or("scale"), acc));
  }

  void requireMask(Value mask, ArrayRef<Size> scores) {
    ArrayRef<int64_t> shape = getSizes(mask);
    for (auto [dim, expected] :
         llvm::enumerate(scores.take_back(shape.size()))) {
      Size own = size(mask, "mask", dim);
      if (dim + 1 == shape.size() && shape[dim] != 1)
        requireEqual(own, expected);
      else
        require(e.either(equal(own.value, expected.value), equal(own.value, 1)),
                own.description + " must equal " + expected.description +
                    ", or 1");
    }
  }

  Size constant(int64_t value) {
    return {e.index(value), std::to_string(value)};
  }

  /// A dimension of an operand, which the op calls `role`.
  Size size(Value operand, StringRef role, int64_t dim) {
    std::string name = describeArgument(operand).value_or(role.str());
    if (isa<PackedType>(operand.getType()))
      return {e.index(e.createOrFold<PackedDimOp>(operand, dim)),
              (dim == 0 ? "N of " : "K of ") + name};
    return {e.dim(operand, dim),
            "dimension " + std::to_string(dim) + " of " + name};
  }

  void require(Value condition, const Twine &message) {
    e.guard(condition, op->getName().getStringRef() + ": " + message);
  }

  void requireEqual(const Size &actual, const Size &expected) {
    require(equal(actual.value, expected.value),
            actual.description + " must equal " + expected.description);
  }

  /// The result's type may be more static than the operands make it.
  void requireShape(ArrayRef<int64_t> declared, ArrayRef<Index> sizes) {
    for (auto [dim, size] : llvm::enumerate(sizes))
      if (ShapedType::isStatic(declared[dim]))
        require(equal(size, declared[dim]),
                "the operands must give the result its declared shape " +
                    formatShape(declared));
  }

  /// A result must have the shape of `input`.
  void requireShapeOf(Value input, unsigned result = 0) {
    requireShape(getSizes(op->getResult(result)), e.dims(input));
  }

  void requireParameters(ArrayRef<QuantParameter> parameters) {
    for (const QuantParameter &parameter : parameters) {
      for (auto [own, dim] : llvm::enumerate(parameter.getDims())) {
        Size actual = size(parameter.value, parameter.name, own);
        requireEqual(actual, size(parameter.leader, parameter.leaderName, dim));
      }
    }
  }

  Operation *op;
  Emitter e;
};

} // namespace

void mp::insertGuards(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case<mp::CastOp, MatmulOp, LinearOp, PackWeightsOp, UnpackWeightsOp,
            LookupWeightsOp, QuantizeOp, DequantizeOp, QuantizedMatmulOp,
            RowOpInterface, AttentionOp, AttentionGradOp>(
          [](auto typed) { Guards(typed).insert(typed); });
}
