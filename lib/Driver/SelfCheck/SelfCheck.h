// Lets a path that has never run natively prove itself before its first use.

#ifndef MP_LIB_DRIVER_SELFCHECK_SELFCHECK_H
#define MP_LIB_DRIVER_SELFCHECK_SELFCHECK_H

#include "mp/Driver/Lower.h"
#include "mp/Driver/Options.h"

namespace mlir::mp {

/// `paths` are those of a program for `target`, which this CPU can run. If one
/// is wrong here, or the system forbids it, this takes its feature from
/// `target` and returns true: the program must then be compiled again.
///
/// A process checks a path once for a target, and warns once for a feature. The
/// cache keeps the probes' code but no verdict, as other machines may share it.
/// A probe that cannot run costs only this program the feature.
bool stepAside(PathSet paths, std::string &target,
               const CompileOptions &options);

/// The same from the verdicts so far: it runs no probe, and does not warn.
bool hasSteppedAside(PathSet paths, std::string &target);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_SELFCHECK_SELFCHECK_H
