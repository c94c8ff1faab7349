#pragma once

#include <map>
#include <string>
#include <string_view>

#include "util/file.h"
#include "util/text.h"
#include "wheel/archive.h"
#include "wheel/record.h"

namespace jaxstack {

// The one spelling of a distribution's name: lower case, with `-` for each run of `-_.`.
std::string normalize_name(std::string_view name);
// The normalized name that a requirement such as "Foo_bar[x]>=1" asks for.
std::string requirement_name(std::string_view requirement);
// The same for a requirement, or for the path or URL of a wheel file.
std::string distribution_named_by(const std::string& item);

// The fields of a METADATA or WHEEL file, in order, with their names in lower case.
std::vector<std::pair<std::string, std::string>> metadata_fields(const std::string& text);

// What a wheel says about itself.
struct WheelInfo {
  std::string distribution;  // Normalized.
  std::string version;
  Strings requirements;  // Without those of extras.
  std::map<std::string, Strings> extras;
  std::string requires_python;
  Record record;
  std::string info_folder;  // "name-1.0.dist-info".
  std::string wheel_text;   // The WHEEL file.

  static WheelInfo read(const Archive& wheel);
  static WheelInfo read(const fs::path& wheel) { return read(Archive(wheel)); }
};

}  // namespace jaxstack
