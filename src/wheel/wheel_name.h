#pragma once

#include <optional>
#include <string>

#include "util/file.h"
#include "util/text.h"

namespace jaxstack {

// A wheel's file name: distribution-version[-build]-python-abi-platform.whl.
struct WheelName {
  std::string distribution;  // As spelt in the name.
  std::string version;
  std::string build;
  Strings pythons;
  Strings abis;
  Strings platforms;

  static WheelName parse(const fs::path& file);
  std::string format() const;

  // Each combination, as the WHEEL file lists them: "cp312-cp312-linux_x86_64".
  Strings tags() const;
  // The CPythons that it names and nothing else will do for: "3.12", "3.13t".
  Strings exact_pythons() const;
  bool supports_python(const std::string& python) const;
  // "x86_64" for a Linux wheel, else "".
  std::string architecture() const;
};

// The last part of a Linux platform tag; "" for another tag.
std::string architecture_of(const std::string& platform);

}  // namespace jaxstack
