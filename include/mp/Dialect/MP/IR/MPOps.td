// All operations of the mp dialect.

#ifndef MP_DIALECT_MP_IR_MPOPS_TD
#define MP_DIALECT_MP_IR_MPOPS_TD

include "mp/Dialect/MP/IR/Ops/AttentionOps.td"
include "mp/Dialect/MP/IR/Ops/CastOps.td"
include "mp/Dialect/MP/IR/Ops/ContractionOps.td"
include "mp/Dialect/MP/IR/Ops/ConvolutionOps.td"
include "mp/Dialect/MP/IR/Ops/EmbeddingOps.td"
include "mp/Dialect/MP/IR/Ops/NormOps.td"
include "mp/Dialect/MP/IR/Ops/PackingOps.td"
include "mp/Dialect/MP/IR/Ops/QuantizedOps.td"
include "mp/Dialect/MP/IR/Schedule.td"
include "mp/Dialect/MP/IR/Ops/StateOps.td"

#endif // MP_DIALECT_MP_IR_MPOPS_TD
