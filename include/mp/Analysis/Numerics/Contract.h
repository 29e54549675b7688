// What a kernel promises of its numerics. docs/numerics.md describes the
// fields.

#ifndef MP_ANALYSIS_NUMERICS_CONTRACT_H
#define MP_ANALYSIS_NUMERICS_CONTRACT_H

#include "mp/Analysis/Numerics/SumLog.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

namespace mlir::mp {

struct ResultContract {
  std::string name;
  /// A formula for the most that an element is off by. If it is empty, `note`
  /// says why.
  std::string error, note;
  /// What the names in the formulas mean.
  std::vector<std::pair<std::string, std::string>> where;
  /// Inequalities, without which the bound says nothing.
  std::vector<std::string> provided;
  /// Whether a row has the same bits whatever else is in its batch.
  bool ignoresBatch = false;
  /// Whether it has them on every x86 CPU with FMA.
  bool ignoresCpu = false;

  /// The value of `error`, or infinity if a condition fails. All quantities in
  /// them must be sums of `names`, as those of a product are.
  long double evaluate(int64_t length,
                       llvm::StringMap<long double> names) const;
  /// `error` as factors of quantities, and `provided` as their upper limits.
  std::vector<std::pair<Formula, std::string>> terms;
  std::vector<std::pair<std::string, long double>> limits;
};

struct OpContract {
  struct Rounding {
    std::string of;
    Type to;
    std::string mode = "nearest_even";
  };

  /// Returns nothing for an op that only moves data, or is pointwise linalg.
  /// `orders` are those of its sums.
  static std::optional<OpContract> get(Operation *op,
                                       std::vector<Summation> orders);

  std::string name;
  std::optional<unsigned> line;
  /// Each is null if the op has none.
  Type accumulator, index;
  /// K, if it is static.
  std::optional<int64_t> length;
  std::vector<Rounding> roundings;
  std::vector<Summation> orders;
  std::vector<ResultContract> results;
};

/// A check that a call makes, beyond those of its descriptors.
struct Guard {
  std::string message;
  /// Whether it needs only sizes and scalars, and so precedes all work.
  bool isOnEntry;
};

struct Contract {
  enum class Hardware : uint8_t { X86, X86WithFma, TensorCores };

  /// Describes the ops of `kernel` and of the functions that it calls.
  static Contract get(func::FuncOp kernel, StringRef target, Hardware hardware,
                      const SumLog &sums, std::vector<Guard> guards);

  /// For people, without the kernel's name and target. A line is not wrapped.
  std::vector<std::string> getLines() const;

  std::string kernel, target;
  std::vector<OpContract> operations;
  std::vector<Guard> guards;
};

llvm::json::Value toJSON(const Contract &contract);

/// Names in the IR are any bytes, and JSON is UTF-8.
std::string toUTF8(StringRef text);

} // namespace mlir::mp

#endif // MP_ANALYSIS_NUMERICS_CONTRACT_H
