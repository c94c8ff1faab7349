#pragma once

#include <string>

#include "util/error.h"

namespace jaxstack {

// The end of a refresh that cannot bring an edit into the published wheels.
struct NeedsOwnBuild : Error {
  using Error::Error;
};

// `why` is a clause, and `cure` a clause for what may help short of a build.
inline NeedsOwnBuild needs_own_build(const std::string& why,
                                     const std::string& cure = "undo that change") {
  return NeedsOwnBuild("the published wheels cannot carry this: " + why,
                       cure + ", or run `jaxstack develop --no-prebuilt` to build from source");
}

}  // namespace jaxstack
