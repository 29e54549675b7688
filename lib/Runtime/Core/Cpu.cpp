// Detects CPU features without LLVM, for ahead-of-time libraries.

#include "Cpu.h"

#include <atomic>
#include <cerrno>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

using namespace mp;
using namespace mp::runtime;
using enum CpuFeature::Register;

constexpr uint32_t kExtended = 0x80000001;
constexpr uint32_t kYmm = 0x6, kZmm = 0xE6, kApx = 1 << 19;

constexpr CpuFeature kFeatures[] = {
    {"sse3", 1, 0, Ecx, 0},
    {"ssse3", 1, 0, Ecx, 9},
    {"sse4.1", 1, 0, Ecx, 19},
    {"sse4.2", 1, 0, Ecx, 20},
    {"movbe", 1, 0, Ecx, 22},
    {"popcnt", 1, 0, Ecx, 23},
    {"avx", 1, 0, Ecx, 28, kYmm},
    {"fma", 1, 0, Ecx, 12, kYmm},
    {"f16c", 1, 0, Ecx, 29, kYmm},
    {"sahf", kExtended, 0, Ecx, 0},
    {"lzcnt", kExtended, 0, Ecx, 5},
    {"sse4a", kExtended, 0, Ecx, 6},
    {"prfchw", kExtended, 0, Ecx, 8},
    {"xop", kExtended, 0, Ecx, 11, kYmm},
    {"fma4", kExtended, 0, Ecx, 16, kYmm},
    {"tbm", kExtended, 0, Ecx, 21},
    {"bmi", 7, 0, Ebx, 3},
    {"bmi2", 7, 0, Ebx, 8},
    {"gfni", 7, 0, Ecx, 8},
    {"avx2", 7, 0, Ebx, 5, kYmm},
    {"avx512f", 7, 0, Ebx, 16, kZmm},
    {"avx512dq", 7, 0, Ebx, 17, kZmm},
    {"avx512ifma", 7, 0, Ebx, 21, kZmm},
    {"avx512cd", 7, 0, Ebx, 28, kZmm},
    {"avx512bw", 7, 0, Ebx, 30, kZmm},
    {"avx512vl", 7, 0, Ebx, 31, kZmm},
    {"avx512vbmi", 7, 0, Ecx, 1, kZmm},
    {"avx512vbmi2", 7, 0, Ecx, 6, kZmm},
    {"avx512vnni", 7, 0, Ecx, 11, kZmm},
    {"avx512bitalg", 7, 0, Ecx, 12, kZmm},
    {"avx512vpopcntdq", 7, 0, Ecx, 14, kZmm},
    {"avx512fp16", 7, 0, Edx, 23, kZmm},
    {"amx-bf16", 7, 0, Edx, 22, CpuFeature::kTiles},
    {"amx-tile", 7, 0, Edx, 24, CpuFeature::kTiles},
    {"amx-int8", 7, 0, Edx, 25, CpuFeature::kTiles},
    {"avx512bf16", 7, 1, Eax, 5, kZmm},
    {"avxvnni", 7, 1, Eax, 4, kYmm},
    {"avxifma", 7, 1, Eax, 23, kYmm},
    {"avxvnniint8", 7, 1, Edx, 4, kYmm},
    {"avxneconvert", 7, 1, Edx, 5, kYmm},
    {"avxvnniint16", 7, 1, Edx, 10, kYmm},
    {"avx10.1", 7, 1, Edx, 19, kZmm, 1},
    {"avx10.2", 7, 1, Edx, 19, kZmm, 2},
    // LLVM has several names for the parts of APX, which come together.
    {"egpr", 7, 1, Edx, 21, kApx},
};

/// Marks a set of features as detected.
constexpr uint64_t kDetected = uint64_t{1} << 63;
static_assert(std::size(kFeatures) < 63);

std::span<const CpuFeature> runtime::getCpuFeatures() { return kFeatures; }

static CpuRegisters readCpuid(uint32_t leaf, uint32_t subleaf) {
  CpuRegisters r = {};
  __get_cpuid_count(leaf, subleaf, &r[Eax], &r[Ebx], &r[Ecx], &r[Edx]);
  return r;
}

static uint32_t readSavedState() {
  uint32_t low = 0, high = 0;
  if (readCpuid(1, 0)[Ecx] & bit_OSXSAVE)
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

uint64_t runtime::decodeCpuFeatures(CpuRegisters (*cpuid)(uint32_t leaf,
                                                          uint32_t subleaf),
                                    uint32_t state) {
  uint32_t avx10 = cpuid(0x24, 0)[Ebx] & 0xFF;
  // Only leaf 7 has subleaves here. Not every CPU gives zeros past the last.
  uint32_t lastSubleaf = cpuid(7, 0)[Eax];
  uint64_t found = 0;
  // A hypervisor traps each CPUID, so neighbours in the table share one.
  CpuRegisters registers = {};
  for (size_t i = 0; i < std::size(kFeatures); ++i) {
    const CpuFeature &feature = kFeatures[i];
    if (i == 0 || feature.leaf != kFeatures[i - 1].leaf ||
        feature.subleaf != kFeatures[i - 1].subleaf)
      registers = feature.subleaf <= lastSubleaf
                      ? cpuid(feature.leaf, feature.subleaf)
                      : CpuRegisters{};
    if ((registers[feature.where] >> feature.bit & 1) &&
        (state & feature.state) == feature.state && avx10 >= feature.avx10)
      found |= uint64_t{1} << i;
  }
  return found;
}

uint64_t runtime::detectCpuFeatures() {
  // Not set by a constructor, since another's may call a kernel first.
  static std::atomic<uint64_t> features;
  if (!features.load(std::memory_order_relaxed))
    features.store(decodeCpuFeatures(readCpuid, readSavedState()) | kDetected,
                   std::memory_order_relaxed);
  return features.load(std::memory_order_relaxed) & ~kDetected;
}

bool runtime::requestMatrixUnit() {
  // ARCH_REQ_XCOMP_PERM, which older headers lack, and the component of XSAVE.
  constexpr long kRequest = 0x1023, kTileData = 18;
  enum Answer : uint8_t { None, Granted, Refused };
  // The first answer stands, so that a library keeps its target. Permission
  // holds for all threads, and for a forked child.
  static std::atomic<Answer> answer;
  if (answer == None) {
    int saved = errno;
    Answer none = None;
    answer.compare_exchange_strong(
        none, syscall(SYS_arch_prctl, kRequest, kTileData) ? Refused : Granted);
    errno = saved;
  }
  return answer == Granted;
}

bool runtime::mayUse(uint64_t features) {
  constexpr uint64_t kOnRequest = [] {
    uint64_t mask = 0;
    for (size_t i = 0; i < std::size(kFeatures); ++i)
      mask |= uint64_t{kFeatures[i].isOnRequest()} << i;
    return mask;
  }();
  return !(features & ~detectCpuFeatures()) &&
         (!(features & kOnRequest) || requestMatrixUnit());
}
