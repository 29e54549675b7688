// How a reduction of a row program combines scalars and vectors.

#ifndef MP_CODEGEN_UTILS_COMBINER_H
#define MP_CODEGEN_UTILS_COMBINER_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

class Combiner {
public:
  Combiner(Emitter &e, arith::AtomicRMWKind kind, Value init);
  template <typename Op>
  Combiner(Emitter &e, Op op) : Combiner(e, op.getKind(), op.getInit()) {}

  /// A vector to start from.
  Value getIdentity(int64_t lanes) const;
  Value operator()(Value sofar, Value next) const;

private:
  Emitter &e;
  arith::AtomicRMWKind kind;
  Type type;
  /// Set for a maxnumf or minnumf whose initial value is no NaN. Started from
  /// an infinity, it never holds one, and one instruction ignores those to
  /// come.
  std::optional<arith::CmpFPredicate> wins;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_COMBINER_H
