// Tensors as NumPy's .npy files.

#ifndef MP_TOOLS_RUN_NPY_H
#define MP_TOOLS_RUN_NPY_H

#include "../Support.h"

namespace mlir::mp::run {

/// Reads the contents of a file, which must fit `pattern`: no value is ever
/// converted. An error says what was expected and what was found.
Expected<Tensor> readNpy(StringRef file, const TensorPattern &pattern);

void writeNpy(raw_ostream &os, const Tensor &tensor);

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_NPY_H
