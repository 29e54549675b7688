// The constraints on the shapes of an mp.conv. The labels (C2) to (C7) are
// those of ConvolutionOps.td.

#include "mp/Dialect/MP/IR/ConvOperands.h"

using namespace mlir;
using namespace mlir::mp;

/// Keeps the product of any two attributes within 64 bits.
constexpr int64_t kMaxAttribute = INT32_MAX;

static LogicalResult verifyEntry(std::optional<Location> loc, StringRef name,
                                 int64_t entry, int64_t least) {
  if (entry >= least && entry <= kMaxAttribute)
    return success();
  return emitOptionalError(loc, name, " must be from ", least, " to ",
                           kMaxAttribute, ", but has the value ", entry);
}

LogicalResult
ConvOperands::verifyAttributes(std::optional<Location> loc) const {
  // (C2)
  if (rank != 3 && rank != 4)
    return emitOptionalError(loc, input.name,
                             " must have rank 3 or 4, with a batch and a "
                             "channel dimension, but has rank ",
                             rank);
  if (isPacked() && !kernel)
    return emitOptionalError(loc, "a packed filter needs 'kernel' and the "
                                  "sizes of its spatial dimensions");
  if (isPacked() && filterChannelsLast)
    return emitOptionalError(loc, "a packed filter has one layout: remove "
                                  "'filter_channels_last'");
  if (!isPacked() && kernel)
    return emitOptionalError(loc, "only a packed filter takes 'kernel'");
  if (int64_t own = std::ssize(getSizes(filter.value));
      !isPacked() && own != rank)
    return emitOptionalError(loc, filter.name, " must have rank ", rank, " as ",
                             input.name, " has, but has rank ", own);
  // (C3)
  auto verify = [&](StringRef name, std::optional<ArrayRef<int64_t>> list,
                    int64_t perDim, int64_t least) {
    if (!list)
      return true;
    int64_t count = perDim * (rank - 2);
    if (std::ssize(*list) != count)
      return succeeded(emitOptionalError(
          loc, name, " must have ", count, count == 1 ? " entry" : " entries",
          " for a ", rank - 2, "-D convolution, but has ", list->size()));
    return llvm::all_of(*list, [&](int64_t entry) {
      return succeeded(verifyEntry(loc, name, entry, least));
    });
  };
  return success(
      verify("kernel", kernel, 1, 1) && verify("stride", stride, 1, 1) &&
      verify("padding", padding, 2, 0) && verify("dilation", dilation, 1, 1) &&
      succeeded(verifyEntry(loc, "groups", groups, 1)));
}

// No rule multiplies a dynamic size, since that of an empty tensor can be large
// enough for the product to wrap.
LogicalResult ConvOperands::describe(std::optional<Location> loc,
                                     Constraints &c) const {
  if (failed(verifyAttributes(loc)))
    return failure();
  auto require = [&](const SizeExpr &actual, Relation relation,
                     const SizeExpr &expected, const Wording &error) {
    c.require(actual, relation, expected, error).quoteInGuard();
  };
  // (C4). `ConvOp::describe` has the rule on F.
  SizeExpr channels = input[getChannelDim()];
  if (groups > 1)
    require(channels, Relation::MultipleOf, groups,
            {input.name, " has ", channels,
             " channels, which do not divide into ", groups, " groups"});
  Wording mismatch = {filter.name};
  if (isPacked())
    llvm::append_values(mismatch, " has K = ", filter[1], " for a kernel of ",
                        getKernelArea(), " positions");
  else
    llvm::append_values(mismatch, " reads ", getFilterChannels(), " channels");
  llvm::append_values(mismatch, ", but ", input.name, " has ",
                      getGroupChannels(),
                      groups > 1 ? " channels in each group" : " channels",
                      ": check 'groups' and the order of the dimensions");
  if (isPacked())
    require(filter[1], Relation::MultipleOf, getKernelArea(), mismatch);
  require(getFilterChannels(), Relation::Equal, getGroupChannels(), mismatch);
  // (C6)
  for (const ConvWindow &w : getWindows()) {
    require(w.size, Relation::AtLeast, 1,
            {filter.name, " must have kernel sizes of 1 or more, but has ",
             w.size});
    SizeExpr padded = input[w.dim] + (w.padBefore + w.padAfter);
    require(w.dilation > 1 ? (padded + (w.dilation - 1)) / w.dilation : padded,
            Relation::AtLeast, w.size,
            {"a kernel of size ", w.size, " with dilation ", w.dilation,
             " does not fit the ", w.name, " of ", input.name, ", which is ",
             padded, " with its padding"});
  }
  return success();
}

/// (C7).
ShapeExpr ConvOperands::getResultShape() const {
  ShapeExpr shape = input.getShape();
  shape[getChannelDim()] = filter[0];
  for (const ConvWindow &w : getWindows()) {
    // Grouped so that the constants fold, and "same" padding gives H itself.
    SizeExpr slack = SizeExpr(w.padBefore + w.padAfter) - w.getSpan();
    shape[w.dim] = w.stride == 1 ? input[w.dim] + (slack + 1)
                                 : (input[w.dim] + slack) / w.stride + 1;
  }
  return shape;
}

SmallVector<ConvWindow, 2> ConvOperands::getWindows() const {
  return llvm::map_to_vector<2>(llvm::seq(rank - 2), [&](int64_t i) {
    return ConvWindow{.name = rank == 4 && i == 0 ? "height" : "width",
                      .dim = i + (channelsLast ? 1 : 2),
                      .size = kernel ? (*kernel)[i]
                                     : filter[i + (filterChannelsLast ? 1 : 2)],
                      .stride = stride ? (*stride)[i] : 1,
                      .dilation = dilation ? (*dilation)[i] : 1,
                      .padBefore = padding ? (*padding)[2 * i] : 0,
                      .padAfter = padding ? (*padding)[2 * i + 1] : 0};
  });
}

bool ConvOperands::isPadded() const {
  return padding && llvm::any_of(*padding, [](int64_t n) { return n > 0; });
}

bool ConvOperands::isDepthwise() const {
  KnownSizes types;
  return groups > 1 && types.get(filter[0]) == groups &&
         types.get(getFilterChannels()) == 1;
}

SizeExpr ConvOperands::getNumTerms() const {
  return getKernelArea() * getGroupChannels();
}

SizeExpr ConvOperands::getGroupChannels() const {
  SizeExpr channels = input[getChannelDim()];
  return groups > 1 ? channels / groups : channels;
}

SizeExpr ConvOperands::getFilterChannels() const {
  return isPacked() ? filter[1] / getKernelArea()
                    : filter[getFilterChannelDim()];
}

SizeExpr ConvOperands::getKernelArea() const {
  if (kernel)
    return llvm::product_of(*kernel);
  return {filter, filterChannelsLast ? 1 : 2, rank - 2};
}
