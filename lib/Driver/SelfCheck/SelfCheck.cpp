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

/// This process's verdicts, which are locked while one of these lives. A fork
/// waits for it, so its child finds them whole and unlocked.
class Verdicts {
  struct State {
    std::mutex mutex;
    std::map<std::pair<const UnprovenPath *, std::string>, Verdict> known;
    llvm::StringSet<> givenUp;
  };
  static State &getState() {
    // Never destroyed, since a thread may still compile at exit.
    static auto *state = new State;
    return *state;
  }

  ForkGuard guard;
  State &state = getState();
  std::scoped_lock<std::mutex> lock{state.mutex};

public:
  std::optional<Verdict> find(const UnprovenPath *path,
                              StringRef target) const {
    auto found = state.known.find({path, target.str()});
    return found == state.known.end() ? std::optional<Verdict>()
                                      : found->second;
  }

  /// No lock is held while a probe runs, so threads may run the same one. The
  /// first final verdict counts.
  Verdict add(const UnprovenPath *path, StringRef target,
              const Verdict &verdict) {
    Verdict &known =
        state.known.try_emplace({path, target.str()}, verdict).first->second;
    if (known && !known->isFinal)
      known = verdict;
    return known;
  }

  /// True for the first call with each feature.
  bool claimWarning(StringRef feature) {
    return state.givenUp.insert(feature).second;
  }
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
    std::optional<Verdict> known = Verdicts().find(path, target);
    Verdict objection = known.value_or(std::nullopt);
    if (!known || (objection && !objection->isFinal)) {
      Verdict verdict = judge(*path, target, options.cacheDirectory);
      objection = Verdicts().add(path, target, verdict);
    }
    if (!objection)
      continue;
    target = X86Target::without(target, objection->feature);
    if (!objection->isFinal || Verdicts().claimWarning(objection->feature))
      options.diagnose(MP_SEVERITY_WARNING, "warning: " + objection->reason +
                                                "; compiling for target '" +
                                                target + "' instead");
    return true;
  }
  return false;
}

bool mlir::mp::hasSteppedAside(PathSet paths, std::string &target) {
  for (const UnprovenPath *path : getMembers(paths))
    if (Verdict objection =
            Verdicts().find(path, target).value_or(std::nullopt)) {
      target = X86Target::without(target, objection->feature);
      return true;
    }
  return false;
}
