#include "util/inherited.h"

#include <unistd.h>

#include "util/text.h"

namespace jaxstack {

const Inherited& Inherited::of_process() {
  static const Inherited inherited([] {
    Variables all;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      std::string_view value = *entry;
      const std::string_view name = take_until(value, '=');
      all.emplace(name, value);
    }
    return all;
  }());
  return inherited;
}

std::optional<fs::path> Inherited::find_program(const std::string& name) const {
  return jaxstack::find_program(name, get("PATH"));
}

std::optional<fs::path> find_program(const std::string& name, const std::string& search_path) {
  for (const std::string& folder : contains(name, "/") ? Strings{"."} : split(search_path, ":")) {
    const fs::path candidate = fs::path(folder) / name;
    std::error_code ignored;
    if (access(candidate.c_str(), X_OK) == 0 && !fs::is_directory(candidate, ignored))
      return candidate.is_absolute() ? candidate : fs::absolute(candidate).lexically_normal();
  }
  return std::nullopt;
}

}  // namespace jaxstack
