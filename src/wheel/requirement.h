#pragma once

#include <string>

namespace jaxstack {

// Where wheels are to be installed: CPython on Linux. An empty field is not known.
struct InstallTarget {
  std::string python;  // "3.12" or "3.13t".
  std::string architecture;
};

// One Requires-Dist line.
struct Requirement {
  std::string name;        // Normalized.
  std::string specifiers;  // Empty for any version, and for a URL.
  std::string marker;

  static Requirement parse(const std::string& text);

  // A comparison with something unknown counts as false.
  bool applies_to(const InstallTarget& target) const;
};

}  // namespace jaxstack
