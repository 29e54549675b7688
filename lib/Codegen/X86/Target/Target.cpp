#include "mp/Codegen/X86/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir::mp;
using llvm::StringRef;

/// Whether LLVM picks instructions of `feature` for ordinary arithmetic. A CPU
/// name also implies system and crypto features, which hypervisors often hide
/// and no kernel uses.
static bool affectsKernels(StringRef feature) {
  return feature.starts_with("avx") || feature.starts_with("sse") ||
         feature.starts_with("bmi") || feature.starts_with("fma") ||
         llvm::is_contained({"ssse3", "f16c", "lzcnt", "movbe", "popcnt",
                             "gfni", "xop", "tbm", "prfchw", "egpr", "ndd",
                             "ccmp", "nf", "cf", "push2pop2", "ppx", "zu"},
                            feature);
}

/// What a target can do without, since a path of its own depends on each.
constexpr StringRef kOptional[] = {"amx-bf16",   "amx-int8", "amx-tile",
                                   "avx512bf16", "avx512f",  "avx512vnni",
                                   "avxvnni"};
constexpr llvm::StringLiteral kWithout = ":-";

std::string X86Target::without(StringRef name, StringRef feature) {
  return (name + kWithout + feature).str();
}

llvm::Expected<X86Target> X86Target::get(StringRef fullName) {
  llvm::SmallVector<StringRef> parts;
  fullName.split(parts, kWithout);
  StringRef name = parts.front();
  X86Target target;
  llvm::StringMap<bool> features;
  if (name == "host") {
    target.cpu = llvm::sys::getHostCPUName();
    if (llvm::X86::parseArchX86(target.cpu, /*Only64Bit=*/true) ==
        llvm::X86::CK_None)
      target.cpu = "x86-64";
    features = llvm::sys::getHostCPUFeatures();
  } else if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) !=
             llvm::X86::CK_None) {
    target.cpu = name;
    llvm::SmallVector<StringRef> listed;
    llvm::X86::getFeaturesForCPU(name, listed);
    for (StringRef feature : listed) {
      features[feature] = true;
      llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, features);
    }
  } else {
    return llvm::createStringError(
        "unknown target '" + name +
        "': use 'host' or an LLVM x86-64 CPU name such as 'x86-64', "
        "'x86-64-v3' or 'x86-64-v4'");
  }
  target.name = target.cpu;
  for (StringRef feature : llvm::drop_begin(parts)) {
    if (!llvm::is_contained(kOptional, feature))
      return llvm::createStringError(
          "a target cannot leave out '" + feature + "', but only " +
          llvm::join(std::begin(kOptional), std::end(kOptional), ", "));
    target.name = without(target.name, feature);
    features[feature] = false;
    llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/false, features);
  }
  for (const auto &feature : features)
    (feature.second ? target.enabled : target.disabled)
        .emplace_back(feature.first());
  llvm::sort(target.enabled);
  llvm::sort(target.disabled);
  return target;
}

std::string X86Target::getFeatureString() const {
  std::vector<std::string> flags;
  flags.reserve(disabled.size() + enabled.size());
  for (const std::string &feature : disabled)
    flags.push_back("-" + feature);
  for (const std::string &feature : enabled)
    flags.push_back("+" + feature);
  return llvm::join(flags, ",");
}

bool X86Target::has(StringRef feature) const {
  return llvm::binary_search(enabled, feature);
}

std::vector<std::string> X86Target::getFeaturesMissingOnHost() const {
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  std::vector<std::string> missing;
  for (const std::string &feature : enabled)
    if (affectsKernels(feature) && !host.lookup(feature))
      missing.push_back(feature);
  return missing;
}

bool X86Target::hasBf16Dot() const {
  // On Intel's cores it is four micro-ops, and takes as long as two to four
  // multiply-adds.
  return has("avx512bf16") && StringRef(cpu).starts_with("znver");
}

int64_t X86Target::getVectorBits() const {
  if (has("avx512bw"))
    return 512;
  return has("avx2") ? 256 : 128;
}

int64_t X86Target::getNumVectorRegisters() const {
  return has("avx512bw") ? 32 : 16;
}

// By name and not from the machine, so that a target's code is the same
// wherever it is compiled.
int64_t X86Target::getL2Bytes() const {
  int64_t kibibytes =
      llvm::StringSwitch<int64_t>(cpu)
          .Cases({"sapphirerapids", "emeraldrapids", "graniterapids"}, 2048)
          .Cases({"alderlake", "raptorlake", "meteorlake"}, 1280)
          .Cases({"haswell", "broadwell", "skylake"}, 256)
          .Default(has("avx512bw") ? 1024 : 512);
  return kibibytes * 1024;
}
