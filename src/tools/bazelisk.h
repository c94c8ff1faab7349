#pragma once

#include <string>

#include "util/inherited.h"

namespace jaxstack {

// One of Bazelisk's settings, and where it was found.
struct BazeliskSetting {
  std::string value;
  std::string origin;  // "$NAME", or a file.
};

// From the environment, else the nearest .bazeliskrc from the workspace up, else the user's own.
// Empty if none sets it.
BazeliskSetting bazelisk_setting(const Inherited& variables, const fs::path& workspace,
                                 const std::string& name);

// The Bazel that Bazelisk would run in a workspace.
struct BazelWish {
  std::string version;  // Empty unless it starts with a number, as "8.7.0" and "8.x" do.
  std::string fork;     // The owner on GitHub; empty for the official releases.
  std::string origin;

  static BazelWish of(const Inherited& variables, const fs::path& workspace);
};

inline std::string wanted_bazel_version(const Inherited& variables, const fs::path& workspace) {
  return BazelWish::of(variables, workspace).version;
}

// Where Bazelisk would get that release for a processor, "x86_64" or "arm64". Throws at settings
// that it refuses.
std::string bazel_download_url(const Inherited& variables, const fs::path& workspace,
                               const BazelWish& wish, const std::string& processor);

}  // namespace jaxstack
