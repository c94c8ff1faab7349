#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "util/file.h"

namespace jaxstack {

// How a hot refresh got its libraries, from the quickest.
enum class Way : std::uint8_t { none, graft, link, bazel };

// Hands the work on to Bazel. Says why, as a clause.
struct NeedsBazel : std::runtime_error {
  using runtime_error::runtime_error;
};

// A source was saved again while it was being compiled, so the refresh must start over.
struct SavedMeanwhile : NeedsBazel {
  SavedMeanwhile() : NeedsBazel("the sources keep changing") {}
};

// The compiler has refused the user's source, as it would under Bazel.
struct MistakeInSource : Error {
  using Error::Error;
};

// Where the outputs of Bazel's last build are, and how to tell them from those of a later one.
struct BuildOutputs {
  fs::path execution_root;
  std::int64_t finished = 0;

  bool is_newer(const struct stat& info) const {
    // Bazel reports whole milliseconds.
    return change_time(info) > finished + 1'000'000;
  }

  // Throws unless a file, named from the execution root, is still that build's.
  void require_unchanged(const std::string& path) const {
    struct stat info {};
    if (stat((execution_root / path).c_str(), &info) != 0)
      throw NeedsBazel(fs::path(path).filename().string() + " is not among Bazel's outputs here");
    if (is_newer(info))
      throw NeedsBazel("another build has written " + fs::path(path).filename().string());
  }
};

}  // namespace jaxstack
