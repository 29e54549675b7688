// All operations of the mp dialect.

#ifndef MP_DIALECT_MP_IR_MPOPS_TD
#define MP_DIALECT_MP_IR_MPOPS_TD

include "mp/Dialect/MP/IR/AttentionOps.td"
include "mp/Dialect/MP/IR/CastOps.td"
include "mp/Dialect/MP/IR/ContractionOps.td"
include "mp/Dialect/MP/IR/EmbeddingOps.td"
include "mp/Dialect/MP/IR/NormOps.td"
include "mp/Dialect/MP/IR/PackingOps.td"
include "mp/Dialect/MP/IR/QuantizedOps.td"
include "mp/Dialect/MP/IR/Schedule.td"
include "mp/Dialect/MP/IR/StateOps.td"

#endif // MP_DIALECT_MP_IR_MPOPS_TD
