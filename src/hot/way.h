#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "graft/refusal.h"
#include "util/file.h"

namespace jaxstack {

// How a hot refresh got its libraries, from the quickest.
enum class Way : std::uint8_t { none, graft, link, bazel };

// A source was saved again while it was being compiled, so the refresh must start over.
struct SavedMeanwhile : NeedsBazel {
  SavedMeanwhile() : NeedsBazel(refused::kKeepsChanging) {}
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
      throw NeedsBazel(refused::kOutputAbsent, fs::path(path).filename().string());
    if (is_newer(info))
      throw NeedsBazel(refused::kOutputRewritten, fs::path(path).filename().string());
  }
};

}  // namespace jaxstack
