#pragma once

#include <optional>
#include <string>

#include "prebuilt/base_commits.h"

namespace jaxstack {

// A checkout, on its way to the commit that published wheels were built from.
class Placement {
 public:
  // `version` is the wheels', which names the branch.
  Placement(const Runner& runner, Source source, const std::string& version)
      : runner_(runner),
        source_(std::move(source)),
        git_(runner, source_.path),
        branch_("prebuilt-" + version) {}

  // Whether jaxstack has cloned it for such wheels, and not yet put it on a branch.
  bool is_new_clone() const;
  // Puts it on a branch at the commit, but only if it is jaxstack's clone, is where jaxstack left
  // it, and has no edit. A branch of that name with the user's commits on top is taken as it is.
  void move_if_untouched(const std::string& commit) const;
  // Nothing if it is at the base or just above it. Otherwise what is wrong, with the git command
  // that gets it there as the hint.
  std::optional<Error> distance_from(const BaseCandidate& base) const;

 private:
  bool is_as_placed() const;
  // One for a new branch.
  std::string free_branch_name() const;

  const Runner& runner_;
  Source source_;
  Git git_;
  std::string branch_;
};

}  // namespace jaxstack
