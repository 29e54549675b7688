/* Loops that run at the limits of one core. machine.py compiles and times them.
 * Each returns the number of operations that it did, or of bytes that it read.
 */

#include <stdint.h>

typedef float Vector128 __attribute__((vector_size(16)));
typedef float Vector256 __attribute__((vector_size(32)));
typedef float Vector512 __attribute__((vector_size(64)));

/* Enough independent sums to hide a latency of 6 cycles on two units, and few
 * enough for 16 registers. */
enum { CHAINS = 12, LINE_BYTES = 64, STREAMS = 4 };

/* `code` adds products of %2 with itself to %0, and may use %1 for scratch.
 * `terms` is how many products it adds to each 32-bit lane. */
#define DEFINE_PEAK(name, features, Vector, terms, code)                       \
  __attribute__((target(features))) int64_t name(int64_t steps) {              \
    Vector sums[CHAINS], scratch, operand = (Vector){0} + 0.7F;                \
    _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; ++i) sums[i] =        \
        operand;                                                               \
    for (int64_t step = 0; step < steps; ++step) {                             \
      _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; ++i) {              \
        __asm__ volatile(code : "+x"(sums[i]), "=&x"(scratch) : "x"(operand)); \
      }                                                                        \
    }                                                                          \
    return steps * CHAINS * 2 * (terms) * (int64_t)(sizeof(Vector) / 4);       \
  }

DEFINE_PEAK(mpFma512, "avx512f", Vector512, 1, "vfmadd231ps %2, %2, %0")
DEFINE_PEAK(mpFma256, "avx", Vector256, 1, "vfmadd231ps %2, %2, %0")
DEFINE_PEAK(mpMulAdd128, "sse2", Vector128, 1,
            "movaps %2, %1; mulps %2, %1; addps %1, %0")
DEFINE_PEAK(mpBf16Dot512, "avx512f", Vector512, 2, "vdpbf16ps %2, %2, %0")
DEFINE_PEAK(mpInt8Dot512, "avx512f", Vector512, 4, "vpdpbusd %2, %2, %0")
DEFINE_PEAK(mpInt8Dot256, "avx", Vector256, 4, "%{vex%} vpdpbusd %2, %2, %0")
/* Without VNNI, exact products of bytes are taken in 16 bits. */
DEFINE_PEAK(mpInt16Dot512, "avx512f", Vector512, 2,
            "vpmaddwd %2, %2, %1; vpaddd %1, %0, %0")
DEFINE_PEAK(mpInt16Dot256, "avx", Vector256, 2,
            "vpmaddwd %2, %2, %1; vpaddd %1, %0, %0")
DEFINE_PEAK(mpInt16Dot128, "sse2", Vector128, 2,
            "movdqa %2, %1; pmaddwd %2, %1; paddd %1, %0")

/* Reads `data` as several streams, which keep more misses in flight than one,
 * and prefetches `ahead` bytes ahead unless that is 0. `data` is aligned to a
 * line, and `bytes` is a multiple of STREAMS lines. */
#define DEFINE_READ(name, features, Vector)                                    \
  __attribute__((target(features))) int64_t name(                              \
      const char *data, int64_t bytes, int64_t passes, int64_t ahead) {        \
    int64_t length = bytes / STREAMS;                                          \
    for (int64_t pass = 0; pass < passes; ++pass) {                            \
      for (int64_t at = 0; at < length; at += LINE_BYTES) {                    \
        _Pragma("GCC unroll 4") for (int i = 0; i < STREAMS; ++i) {            \
          const char *line = data + i * length + at;                           \
          if (ahead)                                                           \
            __builtin_prefetch(line + ahead);                                  \
          _Pragma("GCC unroll 4") for (unsigned byte = 0; byte < LINE_BYTES;   \
                                       byte += sizeof(Vector)) {               \
            __asm__ volatile("" : : "x"(*(const Vector *)(line + byte)));      \
          }                                                                    \
        }                                                                      \
      }                                                                        \
    }                                                                          \
    return bytes * passes;                                                     \
  }

DEFINE_READ(mpRead512, "avx512f", Vector512)
DEFINE_READ(mpRead256, "avx", Vector256)
DEFINE_READ(mpRead128, "sse2", Vector128)
