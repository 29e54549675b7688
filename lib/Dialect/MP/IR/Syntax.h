// The clauses that an assembly format cannot spell.

#ifndef MP_LIB_DIALECT_MP_IR_SYNTAX_H
#define MP_LIB_DIALECT_MP_IR_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::mp {

/// `[offset %n] [scale (0.5 | %s)] acc`.
ParseResult
parseAttentionClauses(OpAsmParser &parser,
                      SmallVectorImpl<OpAsmParser::UnresolvedOperand> &scalars,
                      SmallVectorImpl<Type> &types, FloatAttr &scale);
void printAttentionClauses(OpAsmPrinter &printer, Operation *,
                           ValueRange scalars, TypeRange, FloatAttr scale);

} // namespace mlir::mp

#endif // MP_LIB_DIALECT_MP_IR_SYNTAX_H
