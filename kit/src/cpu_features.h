#pragma once

// X(name, the compiler's macro, CPUID leaf, subleaf, register (0 is eax), bit, needed bits of XCR0)
#define JAXKIT_CPU_FEATURES(X)                                 \
  X("SSE3", __SSE3__, 1, 0, 2, 0, 0)                           \
  X("SSSE3", __SSSE3__, 1, 0, 2, 9, 0)                         \
  X("SSE4.1", __SSE4_1__, 1, 0, 2, 19, 0)                      \
  X("SSE4.2", __SSE4_2__, 1, 0, 2, 20, 0)                      \
  X("SSE4A", __SSE4A__, 0x80000001, 0, 2, 6, 0)                \
  X("POPCNT", __POPCNT__, 1, 0, 2, 23, 0)                      \
  X("MOVBE", __MOVBE__, 1, 0, 2, 22, 0)                        \
  X("LZCNT", __LZCNT__, 0x80000001, 0, 2, 5, 0)                \
  X("BMI", __BMI__, 7, 0, 1, 3, 0)                             \
  X("BMI2", __BMI2__, 7, 0, 1, 8, 0)                           \
  X("GFNI", __GFNI__, 7, 0, 2, 8, 0)                           \
  X("AVX", __AVX__, 1, 0, 2, 28, 0x6)                          \
  X("F16C", __F16C__, 1, 0, 2, 29, 0x6)                        \
  X("FMA", __FMA__, 1, 0, 2, 12, 0x6)                          \
  X("AVX2", __AVX2__, 7, 0, 1, 5, 0x6)                         \
  X("AVX-VNNI", __AVXVNNI__, 7, 1, 0, 4, 0x6)                  \
  X("AVX512F", __AVX512F__, 7, 0, 1, 16, 0xe6)                 \
  X("AVX512DQ", __AVX512DQ__, 7, 0, 1, 17, 0xe6)               \
  X("AVX512IFMA", __AVX512IFMA__, 7, 0, 1, 21, 0xe6)           \
  X("AVX512CD", __AVX512CD__, 7, 0, 1, 28, 0xe6)               \
  X("AVX512BW", __AVX512BW__, 7, 0, 1, 30, 0xe6)               \
  X("AVX512VL", __AVX512VL__, 7, 0, 1, 31, 0xe6)               \
  X("AVX512VBMI", __AVX512VBMI__, 7, 0, 2, 1, 0xe6)            \
  X("AVX512VBMI2", __AVX512VBMI2__, 7, 0, 2, 6, 0xe6)          \
  X("AVX512VNNI", __AVX512VNNI__, 7, 0, 2, 11, 0xe6)           \
  X("AVX512BITALG", __AVX512BITALG__, 7, 0, 2, 12, 0xe6)       \
  X("AVX512VPOPCNTDQ", __AVX512VPOPCNTDQ__, 7, 0, 2, 14, 0xe6) \
  X("AVX512BF16", __AVX512BF16__, 7, 1, 0, 5, 0xe6)            \
  X("AVX512FP16", __AVX512FP16__, 7, 0, 3, 23, 0xe6)

// Per feature, in that order: whether the kernels' compiler could use it.
extern const bool kJaxkitUsesFeature[];
