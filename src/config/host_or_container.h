#pragma once

#include <string>

#include "process/runner.h"

namespace jaxstack {

// Where jaxstack runs on a workspace: on the host, or in one of its containers. Each place has its
// own state and environment, and only the checkouts and the settings are shared.
struct HostOrContainer {
  static constexpr const char* kVariable = "JAXSTACK_PLACE";

  std::string name = {};  // Empty for the host.

  static HostOrContainer of(const Inherited& variables) {
    return {fs::path(variables.get(kVariable)).filename()};
  }

  bool is_host() const { return name.empty(); }
  bool is_release() const { return name.starts_with("release-"); }
  fs::path state(const fs::path& root) const {
    return is_host() ? root / ".jaxstack" : root / ".jaxstack/places" / name;
  }
};

}  // namespace jaxstack
