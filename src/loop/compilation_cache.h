#pragma once

#include "process/runner.h"

namespace jaxstack {

// JAX and XLA key their caches by version at most, so a rebuilt XLA would be served the results of
// the old one.

// The variables that keep those caches apart for the build that has these files, given their
// SHA-256 by path. None without a library among the files.
Variables compilation_cache_variables(const std::map<std::string, std::string>& files,
                                      const Variables& shell);

}  // namespace jaxstack
