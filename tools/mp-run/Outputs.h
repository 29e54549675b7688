// The values of the results: printed, or written to files.

#ifndef MP_TOOLS_RUN_OUTPUTS_H
#define MP_TOOLS_RUN_OUTPUTS_H

#include "Signature.h"

namespace mlir::mp::run {

/// Prints a small result in full, and a summary of a large one.
void printResult(raw_ostream &os, const Parameter &result, const Tensor &value);

/// Writes each value to its path as a .npy file. After a failure, every file is
/// as it was.
void writeOutputs(ArrayRef<Parameter> results, ArrayRef<SharedTensor> values,
                  ArrayRef<std::string> paths);

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_OUTPUTS_H
