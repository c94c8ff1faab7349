#pragma once

#include "cli/command.h"
#include "dist/release.h"

namespace jaxstack {

// What the flags and variables of `ci_build` and `ci_build.sh` stand for.
struct CiBuild {
  Workspace workspace;
  ReleaseRequest release;

  // `as_script` is for `ci_build.sh`, which has other defaults.
  static CiBuild read(const Invocation& call, bool as_script);
};

// The name that `ci_build.sh` gives its image.
std::string script_image_name();

}  // namespace jaxstack
