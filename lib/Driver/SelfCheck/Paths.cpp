#include "Paths.h"

#include "../Embed.h"
#include "mp/Dialect/MP/IR/Attributes.h"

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
static bool hasMatrixTiles(ContractOp product) {
  auto schedule = product->getAttrOfType<DictionaryAttr>(kScheduleAttr);
  auto depth = schedule ? schedule.getAs<IntegerAttr>("tile_k") : nullptr;
  return product.isInteger() == OfIntegers && depth && depth.getInt() > 1;
}

constexpr UnprovenPath kPaths[] = {
    {"AMX on bf16", "amx-bf16", hasMatrixTiles<false>, Probes::bf16Products},
    {"AMX on bytes", "amx-int8", hasMatrixTiles<true>, Probes::byteProducts},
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
    if (pass->getArgument() != "mp-choose-x86-schedule")
      return;
    root->walk([&](ContractOp product) {
      for (auto [i, path] : llvm::enumerate(kPaths))
        if (target.has(path.feature) && path.isTakenBy(product))
          paths |= PathSet{1} << i;
    });
  }

  X86Target target;
  PathSet &paths;
};
} // namespace

std::unique_ptr<PassInstrumentation> mp::watchPaths(X86Target target,
                                                    PathSet &paths) {
  return std::make_unique<PathWatcher>(std::move(target), paths);
}
