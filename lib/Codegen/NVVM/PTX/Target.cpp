#include "mp/Codegen/NVVM/Target.h"

#include "llvm/Support/Program.h"

#include <cstdlib>

using namespace mlir::mp;

constexpr NVVMTarget kChips[] = {{"sm_80", 80, 78},   {"sm_86", 86, 78},
                                 {"sm_87", 87, 78},   {"sm_89", 89, 78},
                                 {"sm_90", 90, 78},   {"sm_100", 100, 86},
                                 {"sm_103", 103, 88}, {"sm_110", 110, 90},
                                 {"sm_120", 120, 87}, {"sm_121", 121, 88}};

const char *NVVMTarget::findNewest(int64_t capability) {
  const char *newest = nullptr;
  for (NVVMTarget chip : kChips)
    if (chip.capability <= capability)
      newest = chip.name;
  return newest;
}

llvm::Expected<NVVMTarget> NVVMTarget::get(llvm::StringRef name) {
  std::string known;
  for (NVVMTarget chip : kChips) {
    if (name == chip.name)
      return chip;
    known += std::string(known.empty() ? "" : ", ") + chip.name;
  }
  return llvm::createStringError("unknown target '" + name +
                                 "': the NVIDIA targets are " + known);
}

std::string mlir::mp::findPtxas() {
  if (const char *path = std::getenv("MP_PTXAS"))
    return path;
  llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName("ptxas");
  return path ? *path : "";
}
