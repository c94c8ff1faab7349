#pragma once

#include <map>
#include <string>
#include <string_view>

#include "util/file.h"
#include "util/text.h"
#include "wheel/record.h"

namespace jaxstack {

// The one spelling of a distribution's name: lower case, with `-` for each run of `-_.`.
std::string normalize_name(std::string_view name);
// The normalized name that a requirement such as "Foo_bar[x]>=1" asks for.
std::string requirement_name(std::string_view requirement);

// What a wheel says about itself.
struct WheelInfo {
  std::string distribution;  // Normalized.
  std::string version;
  Strings requirements;  // Without those of extras.
  std::map<std::string, Strings> extras;
  Record record;

  static WheelInfo read(const fs::path& wheel);
};

}  // namespace jaxstack
