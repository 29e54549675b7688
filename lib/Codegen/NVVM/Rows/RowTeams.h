// The kernel for a row program that has a value for each row.

#ifndef MP_LIB_CODEGEN_NVVM_ROWS_ROWTEAMS_H
#define MP_LIB_CODEGEN_NVVM_ROWS_ROWTEAMS_H

#include "RowProgram.h"
#include "mp/Analysis/Numerics/Summation.h"

namespace mlir::mp::nvvm {

Summation getTeamOrder(const RowProgram &program);
void launchTeams(RowProgram &program);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_ROWS_ROWTEAMS_H
