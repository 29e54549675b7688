#include "Paths.h"

#include "../Embed.h"
#include "mp/Codegen/Common/KernelOps.h"
#include "mp/Dialect/Attributes.h"

#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace mlir::mp;

namespace {
struct Probes {
  static StringRef bf16Products(), byteProducts();
};
} // namespace

MP_EMBED(Probes, bf16Products, MP_PROBE_DIR "/Bf16Products.mlir")
MP_EMBED(Probes, byteProducts, MP_PROBE_DIR "/ByteProducts.mlir")

template <bool OfIntegers>
static bool hasMatrixTiles(Operation *op) {
  auto schedule = op->getAttrOfType<DictionaryAttr>(kScheduleAttr);
  auto depth = schedule ? schedule.getAs<IntegerAttr>("tile_k") : nullptr;
  auto product = dyn_cast<ContractOp>(op);
  return product && product.isInteger() == OfIntegers && depth &&
         depth.getInt() > 1;
}

constexpr StringRef kScheduled = "mp-choose-x86-schedule";

constexpr UnprovenPath kPaths[] = {
    {"AMX on bf16", "amx-bf16", kScheduled, hasMatrixTiles<false>,
     Probes::bf16Products},
    {"AMX on bytes", "amx-int8", kScheduled, hasMatrixTiles<true>,
     Probes::byteProducts},
};

ArrayRef<UnprovenPath> mp::getUnprovenPaths() { return kPaths; }

SmallVector<const UnprovenPath *> mp::getMembers(PathSet paths) {
  SmallVector<const UnprovenPath *> members;
  for (auto [i, path] : llvm::enumerate(kPaths))
    if (paths >> i & 1)
      members.push_back(&path);
  return members;
}

std::string UnprovenPath::describeDifference() const {
  return name.str() + " is not trusted on this CPU: its results differ from "
                      "those of portable code";
}

namespace {
struct PathWatcher : PassInstrumentation {
  PathWatcher(X86Target target, PathSet &paths)
      : target(std::move(target)), paths(paths) {}

  void runAfterPass(Pass *pass, Operation *root) override {
    for (auto [i, path] : llvm::enumerate(kPaths))
      if (path.pass == pass->getArgument() && target.has(path.feature))
        root->walk(
            [&](Operation *op) { paths |= PathSet{path.isTakenBy(op)} << i; });
  }

  X86Target target;
  PathSet &paths;
};
} // namespace

std::unique_ptr<PassInstrumentation> mp::watchPaths(X86Target target,
                                                    PathSet &paths) {
  return std::make_unique<PathWatcher>(std::move(target), paths);
}
