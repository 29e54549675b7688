// The `mp.*` attributes of upstream ops and of functions. Each is a hint or a
// label, which a host's pass may drop. The dialect verifies them, and refuses
// any other name.

#ifndef MP_DIALECT_MP_IR_ATTRIBUTES_H
#define MP_DIALECT_MP_IR_ATTRIBUTES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace mlir::mp {

/// On an argument or result: the string that messages call it by.
inline constexpr llvm::StringLiteral kNameAttr = "mp.name";

/// On an argument or result of integers: its descriptor is unsigned.
inline constexpr llvm::StringLiteral kUnsignedAttr = "mp.unsigned";

/// On an argument: it is in the CPU's memory on every target.
inline constexpr llvm::StringLiteral kHostAttr = "mp.host";

/// On an argument or result that is a part of packed weights: the layout's
/// name, and the part's position.
inline constexpr llvm::StringLiteral kLayoutAttr = "mp.layout";
inline constexpr llvm::StringLiteral kPartAttr = "mp.part";

/// On a contraction: see `ScheduleAttr`.
inline constexpr llvm::StringLiteral kScheduleAttr = "mp.schedule";

/// On a linalg contraction: it may use instructions that flush subnormals.
inline constexpr llvm::StringLiteral kFlushSubnormalsAttr =
    "mp.flush_subnormals";

/// On a private `(i64) -> ()` function that does nothing: the kind of warning
/// that a back end counts in place of a call.
inline constexpr llvm::StringLiteral kWarningAttr = "mp.warning";
/// Indexed by `MP_WARNING_*`.
inline constexpr llvm::StringLiteral kWarningKinds[] = {"clamped", "index",
                                                        "offset"};

/// On a private function with a portable body: the service of the runtime that
/// a back end may use in its place.
inline constexpr llvm::StringLiteral kRuntimeAttr = "mp.runtime";
/// `(i1, i64...) -> i1` returns a guard's condition. The integers go into the
/// guard's message.
inline constexpr llvm::StringLiteral kDetailService = "detail";
/// `(words: memref<?xi64>, spare: memref<?xi64>, low: index, high: index) ->
/// ()` sorts `words` stably by their bits from `low` up to `high`.
inline constexpr llvm::StringLiteral kSortService = "sort";

/// On a `cf.assert`: the `MpStatus` of its failure, and the strings around the
/// integers of its message.
inline constexpr llvm::StringLiteral kStatusAttr = "mp.status";
inline constexpr llvm::StringLiteral kMessageAttr = "mp.message";

/// On any op: guards before it cover its accesses, and those of the ops in it.
/// On a parallel loop, they also cover the sizes of its temporaries.
inline constexpr llvm::StringLiteral kInBoundsAttr = "mp.in_bounds";

/// On an `scf.parallel` or `scf.forall`: roughly what an iteration costs, in
/// multiply-adds.
inline constexpr llvm::StringLiteral kCostAttr = "mp.cost";

/// On any op: the findings that mp-audit leaves out for it and the ops in it.
inline constexpr llvm::StringLiteral kAuditIgnoreAttr = "mp.audit_ignore";

/// `type` as the caller sees it, on an argument or result that has
/// `attributes`: `tensor<?xui8>` for an unsigned `tensor<?xi8>`.
Type getBoundaryType(Type type, DictionaryAttr attributes);

/// The function whose argument `value` is, or null.
FunctionOpInterface getFunctionOf(Value value);

/// The `mp.name` of such an argument, or null.
StringAttr getArgumentName(Value value);

/// How a message refers to `value`, if it is an argument of a function: `'x'`,
/// or `argument 0` if it has no name.
std::optional<std::string> describeArgument(Value value);

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_ATTRIBUTES_H
