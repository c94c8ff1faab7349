#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bazel/builder.h"

namespace jaxstack {

// The wheels that jaxstack has put into dist/, each with a note of what it was made from. Any other
// file there is the user's. Whoever changes it holds the workspace's lock.
class DistFolder {
 public:
  // Another profile than `release` has a folder of its name there, and so never replaces a release.
  DistFolder(const Workspace& workspace, const std::string& profile)
      : workspace_(workspace), below_(profile == "release" ? "" : profile) {}
  // One for each profile that has had a wheel.
  static std::vector<DistFolder> all(const Workspace& workspace);

  fs::path path() const { return below_.empty() ? workspace_.dist() : workspace_.dist() / below_; }

  // The wheel's files that are as jaxstack left them: one for each Python and platform.
  std::vector<fs::path> files_of(const std::string& wheel) const;
  // The one among them that was made from these.
  std::optional<fs::path> find(const std::string& wheel, const Artifacts* artifacts) const;
  // Copies the wheel in, removes the earlier ones that it supersedes, and returns its path.
  fs::path add(const std::string& wheel, const PackedWheel& packed) const;
  // Removes the wheel's files, but for those that have become the user's, and its note.
  void remove(const std::string& wheel) const;

 private:
  fs::path note_of(const std::string& wheel) const {
    return workspace_.state() / "packed" / below_ / (wheel + ".json");
  }

  const Workspace& workspace_;
  std::string below_;
};

// Whether the newer wheel is of the same distribution, and serves each Python and platform of the
// older one. Both are file names.
bool supersedes(const std::string& newer, const std::string& older);

}  // namespace jaxstack
