// The reference interpreter, as a target and as the judge of `--check`.

#ifndef MP_TOOLS_RUN_ORACLE_H
#define MP_TOOLS_RUN_ORACLE_H

#include "Kernel.h"
#include "Options.h"
#include "Program.h"

namespace mlir::mp::run {

/// Runs `program` as `--target reference` does. Returns nothing after an error.
std::optional<Execution> interpret(const Program &program,
                                   const Descriptors &args,
                                   const Options &options);

/// Fails if `--check` could not interpret `program`.
void verifyCheckable(const Program &program);

/// Compares `results` with what `program` allows, and prints a summary.
void check(const Program &program, const Descriptors &args,
           const Descriptors &results, const Options &options);

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_ORACLE_H
