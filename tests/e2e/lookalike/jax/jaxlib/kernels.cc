#include "gpu.h"

extern "C" const char* Targets() { return GPU_TARGETS; }

extern "C" int Kernel() {
  const int kernel_value = 100;
  return kernel_value;
}
