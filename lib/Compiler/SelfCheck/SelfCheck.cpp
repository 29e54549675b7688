#include "SelfCheck.h"

#include "Paths.h"
#include "Probe.h"
#include "mp/Runtime/Library.h"

#include "llvm/ADT/StringSet.h"

#include <map>
#include <mutex>

using namespace mlir;
using namespace mlir::mp;

namespace {
/// Why a target gives up a feature.
struct Objection {
  StringRef feature;
  std::string reason;
};

/// The lock is not held while a probe runs, so a fork then leaves none behind.
/// Threads may run the same probe, and the first verdict counts.
class Verdicts {
public:
  using Verdict = std::optional<Objection>;

  static Verdicts &get() {
    // Never destroyed, since a thread may still compile at exit.
    static auto *verdicts = new Verdicts;
    return *verdicts;
  }

  std::optional<Verdict> find(const UnprovenPath *path, StringRef target) {
    std::scoped_lock lock(mutex);
    auto found = known.find({path, target.str()});
    return found == known.end() ? std::optional<Verdict>() : found->second;
  }

  Verdict add(const UnprovenPath *path, StringRef target,
              const Verdict &verdict) {
    std::scoped_lock lock(mutex);
    return known.try_emplace({path, target.str()}, verdict).first->second;
  }

  /// True for the first call with each feature.
  bool claimWarning(StringRef feature) {
    std::scoped_lock lock(mutex);
    return givenUp.insert(feature).second;
  }

  bool hasObjections() {
    std::scoped_lock lock(mutex);
    return !givenUp.empty();
  }

private:
  std::mutex mutex;
  std::map<std::pair<const UnprovenPath *, std::string>, Verdict> known;
  llvm::StringSet<> givenUp;
};
} // namespace

static Verdicts::Verdict judge(const UnprovenPath &path, StringRef target,
                               StringRef cacheDirectory) {
  if (path.usesMatrixUnit() &&
      !(llvm::cantFail(X86Target::get("host")).has(path.feature) &&
        ::mp::runtime::requestMatrixUnit()))
    return Objection{"amx-tile",
                     "the system does not let this process use AMX"};
  if (llvm::Error error =
          runProbe(path.getProbe(), path.isolate(target), cacheDirectory))
    return Objection{path.feature,
                     (path.name + " is not trusted on this CPU: " +
                      toString(std::move(error)))
                         .str()};
  return std::nullopt;
}

bool mlir::mp::stepAside(PathSet paths, std::string &target,
                         const CompileOptions &options) {
  Verdicts &verdicts = Verdicts::get();
  for (const UnprovenPath *path : getMembers(paths)) {
    std::optional<Verdicts::Verdict> known = verdicts.find(path, target);
    Verdicts::Verdict objection =
        known ? *known
              : verdicts.add(path, target,
                             judge(*path, target, options.cacheDirectory));
    if (!objection)
      continue;
    target = X86Target::without(target, objection->feature);
    if (verdicts.claimWarning(objection->feature))
      options.diagnose(MP_SEVERITY_WARNING, "warning: " + objection->reason +
                                                "; compiling for target '" +
                                                target + "' instead");
    return true;
  }
  return false;
}

std::string mlir::mp::recallTarget(ModuleOp source, std::string target) {
  Verdicts &verdicts = Verdicts::get();
  if (!verdicts.hasObjections())
    return target;
  ScopedDiagnosticHandler silence(source.getContext(),
                                  [](Diagnostic &) { return success(); });
  FailureOr<LoweredModule> lowered =
      lowerToLLVMDialect(source, target, /*checkRanges=*/false);
  for (const UnprovenPath *path :
       getMembers(succeeded(lowered) ? lowered->paths : 0))
    if (auto objection = verdicts.find(path, target).value_or(std::nullopt))
      return recallTarget(source,
                          X86Target::without(target, objection->feature));
  return target;
}
