// The values of the arguments: read from files, or drawn at random.

#ifndef MP_TOOLS_RUN_INPUTS_H
#define MP_TOOLS_RUN_INPUTS_H

#include "Signature.h"

namespace mlir::mp::run {

/// The size of a dynamic dimension that no `--shape` gives. One for all, so
/// that they agree; a prime above 16, so that it leaves an edge in every tile.
inline constexpr int64_t kDefaultSize = 19;

SmallVector<SharedTensor> readInputs(ArrayRef<Parameter> args,
                                     ArrayRef<std::string> paths);

/// `shapes` are the `--shape` options, for the first arguments.
SmallVector<SharedTensor> drawInputs(ArrayRef<Parameter> args,
                                     ArrayRef<std::string> shapes,
                                     uint64_t seed);

/// Whether `drawInputs` falls back on `kDefaultSize` for some argument.
bool usesDefaultSize(ArrayRef<Parameter> args, ArrayRef<std::string> shapes);

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_INPUTS_H
