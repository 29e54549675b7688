// How the passes of this layer run their patterns.

#ifndef MP_LIB_DIALECT_MP_TRANSFORMS_DRIVER_H
#define MP_LIB_DIALECT_MP_TRANSFORMS_DRIVER_H

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::mp {

/// Leaves the host's other ops as they are, unless they are dead.
inline LogicalResult applyWithoutFolding(Operation *root,
                                         RewritePatternSet &&patterns) {
  return applyPatternsGreedily(
      root, std::move(patterns),
      GreedyRewriteConfig()
          .enableFolding(false)
          .enableConstantCSE(false)
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));
}

} // namespace mlir::mp

#endif // MP_LIB_DIALECT_MP_TRANSFORMS_DRIVER_H
