// Writes the part of a contract that belongs to one op.
//
// To cover an op, write a function that fills in its `OpContract` with a
// `Bound` for each result, and list it in the `describe...` of its family.

#ifndef MP_LIB_ANALYSIS_NUMERICS_DESCRIBE_H
#define MP_LIB_ANALYSIS_NUMERICS_DESCRIBE_H

#include "mp/Analysis/Numerics/Contract.h"
#include "mp/Analysis/Numerics/SumError.h"
#include "mp/Dialect/MP/IR/MP.h"

namespace mlir::mp::numerics {

/// Whether there is an activation that rounds.
inline bool isSmooth(std::optional<Activation> activation) {
  return activation && activation != Activation::Relu;
}

/// A sum of factors, which are formulas in K, times quantities that depend on
/// the data. `Y` is always the magnitude of the exact result.
class Bound {
public:
  Bound(OpContract &op, StringRef result) : op(op), name(result) {}

  /// Without a quantity, the factor is an absolute error.
  Bound &add(const Formula &factor, const std::string &quantity = "");
  /// Multiplies all that has been added.
  Bound &scale(const Formula &factor);
  /// Says what a quantity means. Those that no formula uses are left out.
  Bound &define(StringRef quantity, const Twine &meaning);
  Bound &require(const std::string &condition);
  Bound &requireAtMost(const std::string &quantity, long double limit);
  /// Says nothing if K is static and meets it.
  Bound &requireAtMost(const Formula &formula, long double limit);
  Bound &note(const Twine &text);

  /// Adds the error of the op's sum, in terms of `S`, which the caller defines.
  Bound &addSum(const Terms &terms);
  /// Applies `activation`, if any, to what has been added. It is evaluated in
  /// `type`, and `S` bounds the magnitude of its input.
  Bound &activate(std::optional<Activation> activation, Type type);
  /// Adds the last rounding, unless `to` holds all values of `from`.
  Bound &narrow(Type from, Type to, StringRef mode = "nearest_even");

  /// Appends the result to the op's.
  void finish(bool ignoresBatch = true);

private:
  OpContract &op;
  std::string name;
  ResultContract result;
};

/// Appends a result of which nothing is promised but the same bits.
void addUnbounded(OpContract &op, StringRef result, StringRef reason,
                  bool ignoresBatch = false);

/// Appends a gradient of `type`, and its rounding from the accumulator.
void addGradient(OpContract &op, StringRef result, Type type,
                 bool ignoresBatch = false);

/// Appends the roundings of a sum in the op's accumulator.
void addSumRoundings(OpContract &op, const Terms &terms);

/// The product of `sizes`, if all are static and it fits.
std::optional<int64_t> getStaticLength(ArrayRef<int64_t> sizes);

/// Each returns whether `op` is of its family. `contract.orders` starts as the
/// orders of the op's sums, or as all that it allows.
bool describeAttention(Operation *op, OpContract &contract);
bool describeCast(Operation *op, OpContract &contract);
bool describeContraction(Operation *op, OpContract &contract);
bool describeEmbedding(Operation *op, OpContract &contract);
bool describeNorm(Operation *op, OpContract &contract);

} // namespace mlir::mp::numerics

#endif // MP_LIB_ANALYSIS_NUMERICS_DESCRIBE_H
