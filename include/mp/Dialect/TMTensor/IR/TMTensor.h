// The ops of its own that torch-mlir leaves in "linalg on tensors".

#ifndef MP_DIALECT_TMTENSOR_IR_TMTENSOR_H
#define MP_DIALECT_TMTENSOR_IR_TMTENSOR_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "mp/Dialect/TMTensor/IR/TMTensorDialect.h.inc"

#define GET_OP_CLASSES
#include "mp/Dialect/TMTensor/IR/TMTensorOps.h.inc"

#endif // MP_DIALECT_TMTENSOR_IR_TMTENSOR_H
