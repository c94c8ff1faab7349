#pragma once

#include <string>

#include "wheel/contents.h"
#include "wheel/verdict.h"

namespace jaxstack {

// Whether a wheel can work wherever its metadata lets it be installed.
struct Portability {
  Strings problems;
  Strings warnings;

  static Portability of(const WheelContents& wheel, const Verdict& verdict);
};

// The folders outside the wheel in which its binaries have the loader look for an external library:
// "site-packages/nvidia/cublas/lib", "/opt/rocm/lib". The system's own come after these.
Strings search_folders(const WheelContents& wheel, const ExternalLibrary& library);

// The first release of jaxlib that takes handlers of FFI version 0.N; "" if none is known to.
std::string first_jaxlib_for_ffi(int minor);

// The ROCm that a distribution says it is for, in its summary or its version; "" if it does not.
std::string stated_rocm(const std::string& summary, const std::string& version);

// The ROCm whose compiler a library's `.comment` names; "" if it names none.
std::string rocm_of_compiler(std::string_view comment);

}  // namespace jaxstack
