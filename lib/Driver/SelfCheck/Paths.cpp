#include "Paths.h"

#include "../Embedded.h"
#include "mp/Dialect/MP/IR/Attributes.h"

using namespace mlir;
using namespace mlir::mp;

template <bool OfIntegers>
static bool hasMatrixTiles(ContractOp product) {
  X86Schedule schedule;
  product->getAttrOfType<ScheduleAttr>(kScheduleAttr)
      .read(schedule.getEntries());
  return product.isInteger() == OfIntegers && schedule.tileK > 1;
}

constexpr UnprovenPath kPaths[] = {
    {"AMX on bf16", "amx-bf16", hasMatrixTiles<false>, embedded::getBf16Probe},
    {"AMX on bytes", "amx-int8", hasMatrixTiles<true>, embedded::getByteProbe},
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

PathSet mp::findPaths(ContractOp product, const X86Target &target) {
  PathSet paths = 0;
  for (auto [i, path] : llvm::enumerate(kPaths))
    if (target.has(path.feature) && path.isTakenBy(product))
      paths |= PathSet{1} << i;
  return paths;
}
