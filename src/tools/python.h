#pragma once

#include <map>
#include <string>

#include "util/json.h"
#include "util/process.h"

namespace jaxstack {

// An interpreter, as it describes itself.
struct Python {
  fs::path executable;
  std::string version;  // "3.12", or "3.13-ft" for a free-threaded build.
  fs::path site_packages;

  static Python describe(const AnswerCache& cache, const fs::path& executable);

  // The file that `python -c "import NAME"` would load here and now; "" if there is none.
  std::map<std::string, std::string> locate(const Strings& names) const;
};

}  // namespace jaxstack
