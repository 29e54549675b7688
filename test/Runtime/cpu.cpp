// The features that the runtime finds on CPUs that no emulator offers.

// RUN: mp-test-cpu | FileCheck %s --match-full-lines

#include "../../lib/Runtime/Core/Cpu.h"

#include <cpuid.h>
#include <cstdio>

using namespace mp::runtime;

/// Leaf 7 has the number of its last subleaf in EAX.
static CpuRegisters leaf7[2];
static uint32_t avx10Version;

static void print(uint32_t state) {
  uint64_t found = decodeCpuFeatures(
      [](uint32_t leaf, uint32_t subleaf) {
        return leaf == 7      ? leaf7[subleaf]
               : leaf == 0x24 ? CpuRegisters{0, avx10Version}
                              : CpuRegisters{};
      },
      state);
  printf("has");
  for (const CpuFeature &feature : getCpuFeatures()) {
    if (found & 1)
      printf(" %s", feature.name);
    found >>= 1;
  }
  puts("");
}

int main() {
  constexpr uint32_t kYmm = 0x7, kZmm = 0xE7, kApx = 1 << 19;

  // CHECK: has avx2 avx512f avx512dq avx512cd avx512bw avx512vl avx512vnni
  leaf7[0] = {0,
              bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512CD |
                  bit_AVX512BW | bit_AVX512VL,
              bit_AVX512VNNI, 0};
  print(kZmm);

  // The system must save each of the three parts of AVX-512's state.
  // CHECK-COUNT-3: has avx2
  for (int bit = 5; bit <= 7; ++bit)
    print(kZmm & ~(1 << bit));

  // CHECK-NEXT: has avx512ifma avx512vbmi avx512vbmi2 avx512bitalg avx512vpopcntdq avx512fp16 avx512bf16 avxvnni
  leaf7[0] = {1, bit_AVX512IFMA,
              bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512BITALG |
                  bit_AVX512VPOPCNTDQ,
              bit_AVX512FP16};
  leaf7[1] = {bit_AVX512BF16 | bit_AVXVNNI};
  print(kZmm);

  // Some CPUs answer for a subleaf that they lack.
  // CHECK-NEXT: has
  leaf7[0] = {};
  leaf7[1] = {~0U, ~0U, ~0U, ~0U};
  print(kZmm);

  // CHECK-NEXT: has avxvnni avxifma avxvnniint8 avxneconvert avxvnniint16
  leaf7[0] = {1};
  avx10Version = 1;
  print(kYmm);

  // CHECK-NEXT: has avx10.1
  // CHECK-NEXT: has avx10.1 avx10.2 egpr
  leaf7[1] = {0, 0, 0, 1 << 19 | 1 << 21};
  print(kZmm);
  avx10Version = 2;
  print(kZmm | kApx);

  // The system must save the configuration of AMX, and its registers.
  // CHECK-NEXT: has amx-bf16 amx-tile amx-int8
  // CHECK-NEXT: has
  // CHECK-NEXT: has
  leaf7[0] = {0, 0, 0, bit_AMXBF16 | bit_AMXTILE | bit_AMXINT8};
  for (uint32_t tiles : {3, 2, 1})
    print(kZmm | tiles << 17);
}
