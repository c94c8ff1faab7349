// Compiled for the plainest x86-64, and loaded before the kernels.

#include <cstdio>

#include "cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>

#if defined(__SSE3__) || defined(__BMI__) || defined(__BMI2__) || defined(__POPCNT__) || \
    defined(__LZCNT__) || defined(__MOVBE__)
#error "the CPU guard must be compiled without the features that it checks for"
#endif

namespace {

struct Feature {
  const char* name;
  unsigned leaf, subleaf, index, bit, state;
};

#define JAXKIT_DESCRIBE(name, macro, ...) {name, __VA_ARGS__},
constexpr Feature kFeatures[] = {JAXKIT_CPU_FEATURES(JAXKIT_DESCRIBE)};

bool HasBit(unsigned leaf, unsigned subleaf, unsigned index, unsigned bit) {
  unsigned words[4] = {};
  return __get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]) != 0 &&
         ((words[index] >> bit) & 1) != 0;
}

// The registers that the operating system saves; wider ones cannot be used without it.
unsigned SavedState() {
  if (!HasBit(1, 0, 2, 27)) return 0;
  unsigned low = 0;
  unsigned high = 0;
  // Volatile, or the compiler may run it before that check.
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

}  // namespace
#endif

// The features that the kernels were compiled for and this processor lacks; "" if there are none.
extern "C" [[gnu::visibility("default")]] const char* JaxkitMissingCpuFeatures() {
  static thread_local char text[512];
  text[0] = 0;
#if defined(__x86_64__)
  const bool* used = kJaxkitUsesFeature;
  std::size_t length = 0;
  for (const Feature& feature : kFeatures) {
    if (!*used++) continue;
    if (HasBit(feature.leaf, feature.subleaf, feature.index, feature.bit) &&
        (SavedState() & feature.state) == feature.state)
      continue;
    length += std::snprintf(text + length, sizeof text - length, "%s%s", length == 0 ? "" : ", ",
                            feature.name);
  }
#endif
  return text;
}
