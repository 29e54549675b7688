#include "LoopNest.h"

#include "mp/Dialect/MP/IR/ConvOperands.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

namespace {

using Subscripts = SmallVector<Subscript>;

class Describer {
public:
  Describer(LoopNest &nest, int64_t rank) : nest(nest), rank(rank) {}

  void describe(MatmulOp op) { describeProduct(op); }

  void describe(QuantizedMatmulOp op) {
    auto [perRow, perColumn] = describeProduct(op);
    for (const MutableOperandRange &parameter :
         {op.getAZeroPointMutable(), op.getRowScaleMutable()})
      follow(parameter, perRow);
    for (const MutableOperandRange &parameter :
         {op.getBZeroPointMutable(), op.getScaleMutable(),
          op.getMultiplierMutable(), op.getShiftMutable()})
      follow(parameter, perColumn);
  }

  void describe(LinearOp op) {
    Subscript column{rank - 1};
    Subscripts input = getIdentity();
    input.back() = {};
    follow(op.getInputMutable(), input);
    follow(op.getWeightsMutable(), {column, {}});
    follow(op.getBiasMutable(), column);
    addLoopOverK(rank - 1);
  }

  /// The input has no subscripts: Tiling.cpp cuts its windows.
  void describe(ConvOp op) {
    ConvOperands conv(op);
    if (conv.groups > 1) {
      nest.obstacles[conv.getChannelDim()] =
          "a tile of the filters would have other groups";
      return;
    }
    Subscripts filter(getSizes(op.getFilter()).size());
    filter.front() = {conv.getChannelDim()};
    follow(op.getFilterMutable(), filter);
    for (const MutableOperandRange &parameter :
         {op.getBiasMutable(), op.getFilterZeroPointMutable(),
          op.getScaleMutable(), op.getMultiplierMutable(),
          op.getShiftMutable()})
      follow(parameter, filter.front());
  }

  void describe(mp::CastOp op) {
    follow(op.getInputMutable(), getIdentity());
    if (op.getRounding() == FloatRounding::Stochastic)
      llvm::fill(nest.obstacles, "stochastic rounding depends on the position "
                                 "of an element in the whole tensor");
  }

  void describe(QuantizeOp op) { describeAffine(op); }
  void describe(DequantizeOp op) { describeAffine(op); }

  void describe(RowOpInterface op) {
    RowSignature signature = op.getSignature();
    Subscripts element = getIdentity();
    for (int64_t dim : signature.getDims(Per::Column)) {
      element[dim] = {};
      nest.obstacles[dim] = "each result depends on its whole row";
    }
    for (OpOperand &operand : op->getOpOperands())
      for (const RowTensor &tensor : signature.operands)
        if (tensor.value == operand.get() && tensor.per == Per::Element)
          follow(operand, element);
  }

private:
  Subscripts getIdentity() const {
    return llvm::map_to_vector(llvm::seq(rank),
                               [](int64_t loop) { return Subscript{loop}; });
  }

  /// An operand of a lower rank takes the last of `subscripts`.
  void follow(const MutableOperandRange &operands,
              ArrayRef<Subscript> subscripts) {
    for (OpOperand &operand : operands)
      if (isa<RankedTensorType, PackedType>(operand.get().getType()))
        nest.operands[operand.getOperandNumber()] =
            Subscripts(subscripts.take_back(getSizes(operand.get()).size()));
  }

  void addLoopOverK(int64_t dim) {
    nest.dimOfK = dim;
    nest.obstacles.push_back("it is K, and the sum is rounded only once");
  }

  /// Returns the subscripts of a value per row and of one per column.
  template <typename Op>
  std::pair<Subscripts, Subscripts> describeProduct(Op op) {
    MatmulOperands p(op);
    int64_t numBatch = std::max(p.a.numBatch, p.b.numBatch);
    auto describeOperand = [&](OpOperand &operand, MatmulOperandDims dims,
                               int64_t freeLoop, ArrayRef<int64_t> otherBatch) {
      ArrayRef<int64_t> sizes = getSizes(operand.get());
      Subscripts all(sizes.size());
      for (int64_t back = dims.numBatch; back > 0; --back) {
        int64_t dim = dims.numBatch - back;
        bool otherIsOne =
            back > std::ssize(otherBatch) || otherBatch.end()[-back] == 1;
        if (sizes[dim] != 1)
          all[dim] = {numBatch - back,
                      ShapedType::isDynamic(sizes[dim]) && !otherIsOne};
      }
      if (dims.free)
        all[*dims.free] = {freeLoop};
      follow(operand, all);
      all.erase(all.begin() + dims.reduced);
      return all;
    };
    Subscripts perRow =
        describeOperand(op.getLhsMutable(), p.a, numBatch,
                        getSizes(p.rhs).take_front(p.b.numBatch));
    Subscripts perColumn =
        describeOperand(op.getRhsMutable(), p.b, rank - 1,
                        getSizes(p.lhs).take_front(p.a.numBatch));
    follow(op.getBiasMutable(), perColumn);
    addLoopOverK(p.a.reduced);
    return {perRow, perColumn};
  }

  template <typename Op>
  void describeAffine(Op op) {
    follow(op.getInputMutable(), getIdentity());
    if (std::optional<uint64_t> axis = op.getAxis()) {
      Subscript along{static_cast<int64_t>(*axis)};
      follow(op.getScaleMutable(), along);
      follow(op.getZeroPointMutable(), along);
    }
  }

  LoopNest &nest;
  int64_t rank;
};

} // namespace

LoopNest::LoopNest(Operation *op)
    : obstacles(getSizes(op->getResult(0)).size()),
      operands(op->getNumOperands()) {
  Describer describer(*this, std::ssize(obstacles));
  TypeSwitch<Operation *>(op)
      .Case<MatmulOp, QuantizedMatmulOp, LinearOp, ConvOp, mp::CastOp,
            QuantizeOp, DequantizeOp, RowOpInterface>(
          [&](auto typed) { describer.describe(typed); })
      .DefaultUnreachable("an op without loops");
}
