#include "SelfCheck.h"

#include "Paths.h"
#include "Probe.h"
#include "mp/Driver/ForkGuard.h"
#include "mp/Runtime/Core/Library.h"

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
  /// False if the probe could not run, which the next program tries again.
  bool isFinal = true;
};

/// No objection means that the path is trusted.
using Verdict = std::optional<Objection>;

/// The lock is not held while a probe runs, so threads may run the same one.
/// The first final verdict counts.
class Verdicts {
public:
  static std::optional<Verdict> find(const UnprovenPath *path,
                                     StringRef target) {
    Locked state;
    auto found = state->known.find({path, target.str()});
    return found == state->known.end() ? std::optional<Verdict>()
                                       : found->second;
  }

  static Verdict add(const UnprovenPath *path, StringRef target,
                     const Verdict &verdict) {
    Locked state;
    Verdict &known =
        state->known.try_emplace({path, target.str()}, verdict).first->second;
    if (known && !known->isFinal)
      known = verdict;
    return known;
  }

  /// True for the first call with each feature.
  static bool claimWarning(StringRef feature) {
    return Locked()->givenUp.insert(feature).second;
  }

  static bool hasObjections() {
    Locked state;
    return llvm::any_of(llvm::make_second_range(state->known),
                        std::mem_fn(&Verdict::has_value));
  }

private:
  struct State {
    std::mutex mutex;
    std::map<std::pair<const UnprovenPath *, std::string>, Verdict> known;
    llvm::StringSet<> givenUp;
  };

  /// A fork waits for this, so its child finds the state whole and unlocked.
  struct Locked {
    static State *get() {
      // Never destroyed, since a thread may still compile at exit.
      static auto *state = new State;
      return state;
    }
    State *operator->() const { return get(); }

    ForkGuard guard;
    std::scoped_lock<std::mutex> lock{get()->mutex};
  };
};
} // namespace

static Verdict judge(const UnprovenPath &path, StringRef target,
                     StringRef cacheDirectory) {
  if (!(llvm::cantFail(X86Target::get("host")).has(path.feature) &&
        ::mp::runtime::requestMatrixUnit()))
    return Objection{"amx-tile",
                     "the system does not let this process use AMX"};
  llvm::Expected<bool> matches =
      matchesPortableCode(path.getProbe(), target, cacheDirectory);
  if (!matches)
    return Objection{path.feature,
                     path.name.str() + " cannot be checked now: " +
                         toString(matches.takeError()),
                     /*isFinal=*/false};
  if (!*matches)
    return Objection{path.feature, path.describeDifference()};
  return std::nullopt;
}

bool mlir::mp::stepAside(PathSet paths, std::string &target,
                         const CompileOptions &options) {
  for (const UnprovenPath *path : getMembers(paths)) {
    std::optional<Verdict> known = Verdicts::find(path, target);
    Verdict objection = known.value_or(std::nullopt);
    if (!known || (objection && !objection->isFinal))
      objection = Verdicts::add(path, target,
                                judge(*path, target, options.cacheDirectory));
    if (!objection)
      continue;
    target = X86Target::without(target, objection->feature);
    if (!objection->isFinal || Verdicts::claimWarning(objection->feature))
      options.diagnose(MP_SEVERITY_WARNING, "warning: " + objection->reason +
                                                "; compiling for target '" +
                                                target + "' instead");
    return true;
  }
  return false;
}

std::string mlir::mp::recallTarget(ModuleOp source, std::string target) {
  if (!Verdicts::hasObjections())
    return target;
  ScopedDiagnosticHandler silence(source.getContext(),
                                  [](Diagnostic &) { return success(); });
  FailureOr<LoweredModule> lowered =
      lowerToLLVMDialect(source, target, /*checkRanges=*/false);
  for (const UnprovenPath *path :
       getMembers(succeeded(lowered) ? lowered->paths : 0))
    if (auto objection = Verdicts::find(path, target).value_or(std::nullopt))
      return recallTarget(source,
                          X86Target::without(target, objection->feature));
  return target;
}
