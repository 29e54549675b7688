// Keeps a fork from copying a lock that another thread holds.

#ifndef MP_DRIVER_FORKGUARD_H
#define MP_DRIVER_FORKGUARD_H

namespace mlir::mp {

/// While one lives, a fork on another thread waits. MLIR, LLVM and the
/// initializers of their statics take locks that no child could release.
class ForkGuard {
public:
  /// Without `blocksForks`, it suspends the guards around it. That is for a
  /// call into the host, which may fork or wait for a thread that does.
  explicit ForkGuard(bool blocksForks = true);
  ~ForkGuard();
  ForkGuard(const ForkGuard &) = delete;
  ForkGuard &operator=(const ForkGuard &) = delete;

private:
  bool blockedForks;
};

} // namespace mlir::mp

#endif // MP_DRIVER_FORKGUARD_H
