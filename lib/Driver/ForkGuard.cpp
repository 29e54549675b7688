#include "mp/Driver/ForkGuard.h"

#include <pthread.h>
#include <utility>

using mlir::mp::ForkGuard;

/// Guards read and a fork writes. It goes first, or busy threads would starve
/// it.
constexpr pthread_rwlock_t kUnlocked =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_rwlock_t forkLock = kUnlocked;

[[gnu::constructor]] static void watchForks() {
  // The child cannot unlock, because its thread has another id.
  pthread_atfork([] { pthread_rwlock_wrlock(&forkLock); },
                 [] { pthread_rwlock_unlock(&forkLock); },
                 [] { forkLock = kUnlocked; });
}

/// Returns whether this thread blocked them before.
static bool blockForks(bool blocks) {
  static thread_local bool isBlocking = false;
  if (blocks && !isBlocking)
    pthread_rwlock_rdlock(&forkLock);
  else if (!blocks && isBlocking)
    pthread_rwlock_unlock(&forkLock);
  return std::exchange(isBlocking, blocks);
}

ForkGuard::ForkGuard(bool blocksForks)
    : blockedForks(blockForks(blocksForks)) {}

ForkGuard::~ForkGuard() { blockForks(blockedForks); }
