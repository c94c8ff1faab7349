#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "util/file.h"
#include "util/text.h"
#include "wheel/archive.h"
#include "wheel/record.h"

namespace jaxstack {

// A wheel's file name: distribution-version[-build]-python-abi-platform.whl.
struct WheelName {
  std::string distribution;  // As spelt in the name.
  std::string version;
  std::string build;
  Strings pythons;
  Strings abis;
  Strings platforms;

  // Throws if the file's name is not a wheel's.
  static WheelName parse(const fs::path& file);
  // The file name again.
  std::string format() const;

  // Each combination, as the WHEEL file lists them: "cp312-cp312-linux_x86_64".
  Strings tags() const;
  // The CPythons that it names and nothing else will do for: "3.12", "3.13t".
  Strings exact_pythons() const;
  // Whether it installs on this CPython, such as "3.12" or "3.13t".
  bool supports_python(const std::string& python) const;
  // "x86_64" for a Linux wheel, else "".
  std::string architecture() const;
};

// The last part of a Linux platform tag; "" for another tag.
std::string architecture_of(const std::string& platform);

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
  std::string summary;

  // Only what a METADATA file says. `owner` names it in an error.
  static WheelInfo of_metadata(const std::string& text, const std::string& owner);
  static WheelInfo read(const Archive& wheel);
  static WheelInfo read(const fs::path& wheel) { return read(Archive(wheel)); }
};

}  // namespace jaxstack
