#include "Paths.h"

#include "../Embed.h"
#include "mp/Codegen/Common/KernelOps.h"
#include "mp/Dialect/Attributes.h"
#include "mp/Dialect/MP.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace mlir::mp;

namespace {
struct Probes {
  static StringRef bf16Products(), byteProducts(), rounding(), scaledWeights(),
      lookups(), updates(), rows();
};
} // namespace

MP_EMBED(Probes, bf16Products, MP_PROBE_DIR "/Bf16Products.mlir")
MP_EMBED(Probes, byteProducts, MP_PROBE_DIR "/ByteProducts.mlir")
MP_EMBED(Probes, rounding, MP_PROBE_DIR "/Rounding.mlir")
MP_EMBED(Probes, scaledWeights, MP_PROBE_DIR "/ScaledWeights.mlir")
MP_EMBED(Probes, lookups, MP_PROBE_DIR "/Lookups.mlir")
MP_EMBED(Probes, updates, MP_PROBE_DIR "/Updates.mlir")
MP_EMBED(Probes, rows, MP_PROBE_DIR "/Rows.mlir")

namespace {
/// A scheduled contraction. Any other op is none of these things.
struct Product {
  explicit Product(Operation *op) {
    auto contraction = dyn_cast<ContractOp>(op);
    if (!contraction)
      return;
    auto schedule = op->getAttrOfType<DictionaryAttr>(kScheduleAttr);
    auto get = [&](StringRef entry) {
      auto number = schedule ? schedule.getAs<IntegerAttr>(entry) : nullptr;
      return number ? number.getInt() : 1;
    };
    isInteger = contraction.isInteger();
    hasWords = contraction.getFieldBits().has_value();
    hasDots = get("dot_k") > 1;
    hasMatrixTiles = get("tile_k") > 1;
  }

  bool isInteger = false, hasWords = false;
  bool hasDots = false, hasMatrixTiles = false;
};
} // namespace

constexpr StringRef kSource = "mp-check-limits";
constexpr StringRef kScheduled = "mp-choose-x86-schedule";

constexpr UnprovenPath kPaths[] = {
    {"AMX on bf16", "amx-bf16", kScheduled,
     [](Operation *op, const X86Target &) {
       Product product(op);
       return product.hasMatrixTiles && !product.isInteger;
     },
     Probes::bf16Products},
    {"AMX on bytes", "amx-int8", kScheduled,
     [](Operation *op, const X86Target &) {
       Product product(op);
       return product.hasMatrixTiles && product.isInteger;
     },
     Probes::byteProducts},
    {"rounding by AVX512-BF16", "avx512bf16", "mp-expand-x86-floats",
     [](Operation *op, const X86Target &) {
       auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
       return call && call.getIntrin().contains("avx512bf16.cvt");
     },
     Probes::rounding},
    {"AVX-512 VNNI on packed weights", "avx512vnni", kScheduled,
     [](Operation *op, const X86Target &) {
       Product product(op);
       return product.hasDots && product.hasWords;
     },
     Probes::byteProducts},
    {"AVX-VNNI", "avxvnni", kScheduled,
     [](Operation *op, const X86Target &target) {
       Product product(op);
       return product.hasDots && product.isInteger &&
              target.getVectorBits() == 256;
     },
     Probes::byteProducts},
    {"AVX-512 on packed integers", "avx512f", kScheduled,
     [](Operation *op, const X86Target &target) {
       Product product(op);
       return product.hasWords && product.isInteger &&
              !(product.hasDots && target.hasVnni());
     },
     Probes::byteProducts},
    {"AVX-512 on weights with scales", "avx512f", kScheduled,
     [](Operation *op, const X86Target &) {
       Product product(op);
       return product.hasWords && !product.isInteger;
     },
     Probes::scaledWeights},
    {"AVX-512 in embedding lookups", "avx512f", kSource,
     [](Operation *op, const X86Target &) { return isa<EmbeddingBagOp>(op); },
     Probes::lookups},
    {"AVX-512 in embedding gradients", "avx512f", kSource,
     [](Operation *op, const X86Target &) {
       return isa<EmbeddingBagUpdateOp, EmbeddingBagRowsGradOp,
                  EmbeddingBagWeightsGradOp>(op);
     },
     Probes::updates},
    {"AVX-512 in row programs", "avx512f", kScheduled,
     [](Operation *op, const X86Target &) {
       return isa<RowsOp, memref::CopyOp, linalg::FillOp>(op);
     },
     Probes::rows},
};

ArrayRef<UnprovenPath> mp::getUnprovenPaths() { return kPaths; }

SmallVector<const UnprovenPath *> mp::getMembers(PathSet paths) {
  SmallVector<const UnprovenPath *> members;
  for (auto [i, path] : llvm::enumerate(kPaths))
    if (paths >> i & 1)
      members.push_back(&path);
  return members;
}

std::string UnprovenPath::isolate(StringRef target) const {
  std::string name = target.str();
  for (const UnprovenPath *other = kPaths; other->feature != feature; ++other)
    name = X86Target::without(name, other->feature);
  return name;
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
        root->walk([&](Operation *op) {
          paths |= PathSet{path.isTakenBy(op, target)} << i;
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
