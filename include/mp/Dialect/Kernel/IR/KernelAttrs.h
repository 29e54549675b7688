// The order in which a kernel adds the terms of a float sum.

#ifndef MP_DIALECT_KERNEL_IR_KERNELATTRS_H
#define MP_DIALECT_KERNEL_IR_KERNELATTRS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"

#include "mp/Dialect/Kernel/IR/KernelEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "mp/Dialect/Kernel/IR/KernelAttrs.h.inc"

#endif // MP_DIALECT_KERNEL_IR_KERNELATTRS_H
