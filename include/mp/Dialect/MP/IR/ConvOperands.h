// The geometry of an mp.conv: which dimension plays which part, and how its
// windows move.

#ifndef MP_DIALECT_MP_IR_CONVOPERANDS_H
#define MP_DIALECT_MP_IR_CONVOPERANDS_H

#include "mp/Dialect/MP/IR/Constraints.h"

namespace mlir::mp {

/// The windows along one spatial dimension.
struct ConvWindow {
  /// How many positions of the padded input a window reaches across.
  SizeExpr getSpan() const { return (size - 1) * dilation + 1; }

  /// "height" or "width".
  StringRef name;
  /// Of the input and of the result.
  int64_t dim;
  /// Of the kernel.
  SizeExpr size;
  int64_t stride, dilation, padBefore, padAfter;
};

class ConvOperands {
public:
  /// From an op or its adaptor.
  template <typename Op>
  explicit ConvOperands(Op op)
      : input("input", op.getInput()), filter("filter", op.getFilter()),
        rank(std::ssize(getSizes(input.value))),
        groups(static_cast<int64_t>(op.getGroups().value_or(1))),
        channelsLast(op.getChannelsLast()),
        filterChannelsLast(op.getFilterChannelsLast()), kernel(op.getKernel()),
        stride(op.getStride()), padding(op.getPadding()),
        dilation(op.getDilation()) {}

  /// Checks the ranks and the attributes, as the other methods assume, and adds
  /// the constraints between the sizes of the input and the filter.
  LogicalResult describe(std::optional<Location> loc, Constraints &c) const;
  ShapeExpr getResultShape() const;

  SmallVector<ConvWindow, 2> getWindows() const;
  bool isPadded() const;
  bool isPacked() const { return isa<PackedType>(filter.value.getType()); }
  /// Whether the filter's type shows one filter and one channel in each of
  /// several groups.
  bool isDepthwise() const;

  /// Of the input and of the result.
  int64_t getChannelDim() const { return channelsLast ? rank - 1 : 1; }
  /// Of a filter that is not packed.
  int64_t getFilterChannelDim() const {
    return filterChannelsLast ? rank - 1 : 1;
  }
  /// K, the number of terms in a sum.
  SizeExpr getNumTerms() const;

  NamedValue input, filter;
  int64_t rank, groups;
  bool channelsLast, filterChannelsLast;

private:
  LogicalResult verifyAttributes(std::optional<Location> loc) const;
  /// C / groups, as the input has it and as the filter has it.
  SizeExpr getGroupChannels() const;
  SizeExpr getFilterChannels() const;
  /// KH * KW.
  SizeExpr getKernelArea() const;

  std::optional<ArrayRef<int64_t>> kernel, stride, padding, dilation;
};

/// The element that pads the input of `op`: zero, or its zero point.
Value buildPaddingValue(OpBuilder &builder, ConvOp op);

/// Folds each `mp.flatten_filter` of a constant under `root`, so that packing
/// sees a constant.
void foldConstantFilters(Operation *root);

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_CONVOPERANDS_H
