#include <nanobind/nanobind.h>

#include "kernels/handlers.h"

namespace nb = nanobind;

NB_MODULE(_native, module) {
  module.def("handlers", [] {
    nb::dict handlers;
    handlers["myproject_scale"] = nb::capsule(reinterpret_cast<void*>(&Scale));
    return handlers;
  });
}
