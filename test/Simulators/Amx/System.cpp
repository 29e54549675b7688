// What the CPU and Linux would answer.

#include "AmxSim.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

#include <bit>
#include <cerrno>
#include <cpuid.h>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

using namespace amxsim;

Counts amxsim::amxsimCounts;
static std::atomic<bool> isPermitted;

template <typename Function>
static Function *findOriginal(const char *name) {
  return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name));
}

llvm::StringMap<bool> llvm::sys::getHostCPUFeatures() {
  StringMap<bool> features =
      findOriginal<StringMap<bool>()>("_ZN4llvm3sys18getHostCPUFeaturesEv")();
  for (StringRef name : {"amx-tile", "amx-bf16", "amx-int8"})
    features[name] = true;
  return features;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
long syscall(long number, ...) noexcept {
  constexpr long kRequestPermission = 0x1023, kTileData = 18;
  va_list list;
  va_start(list, number);
  long a[6];
  for (long &argument : a)
    argument = va_arg(list, long);
  va_end(list);
  if (number != SYS_arch_prctl || a[0] != kRequestPermission ||
      a[1] != kTileData)
    return findOriginal<long(long, ...)>("syscall")(number, a[0], a[1], a[2],
                                                    a[3], a[4], a[5]);
  ++amxsimCounts.requests;
  isPermitted = !std::getenv("AMXSIM_REFUSE");
  errno = ENOSPC;
  return isPermitted ? 0 : -1;
}

/// A library asks the CPU itself. A test can put `ud2` before each `cpuid` and
/// `xgetbv` of its assembly, to have them answered here.
static bool answerQuery(greg_t *r) {
  auto skip = [&](const char *bytes) {
    bool matches = std::strncmp(std::bit_cast<const char *>(r[REG_RIP]), bytes,
                                std::strlen(bytes)) == 0;
    r[REG_RIP] += matches ? static_cast<greg_t>(std::strlen(bytes)) : 0;
    return matches;
  };
  uint32_t leaf = r[REG_RAX], subleaf = r[REG_RCX], a = 0, b = 0, c = 0, d = 0;
  if (skip("\x0F\x0B\x0F\xA2")) {
    __cpuid_count(leaf, subleaf, a, b, c, d);
    if (leaf == 7 && subleaf == 0)
      d |= 1 << 22 | 1 << 24 | 1 << 25;
    r[REG_RBX] = b;
    r[REG_RCX] = c;
  } else if (skip("\x0F\x0B\x0F\x01\xD0")) {
    asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(subleaf));
    a |= 1 << 17 | 1 << 18;
  } else {
    return false;
  }
  r[REG_RAX] = a;
  r[REG_RDX] = d;
  return true;
}

using SetAction = int(int, const struct sigaction *, struct sigaction *);

/// LLVM's tools and pytest would take the signal for a crash.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int sigaction(int number, const struct sigaction *action,
              struct sigaction *before) noexcept {
  return findOriginal<SetAction>("sigaction")(
      number, number == SIGILL ? nullptr : action, before);
}

[[gnu::constructor]] static void catchIllegalInstructions() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t *, void *context) {
    greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    // Otherwise the instruction runs again, and ends the process.
    if (!answerQuery(registers) && !execute(registers, isPermitted))
      std::signal(SIGILL, SIG_DFL);
  };
  findOriginal<SetAction>("sigaction")(SIGILL, &action, nullptr);
}
