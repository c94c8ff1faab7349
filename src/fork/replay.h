#pragma once

#include <string>

#include "tools/git.h"

namespace jaxstack {

// A change as it was put onto another base, or why it could not be.
struct Replay {
  std::string tip;
  Strings notes = {};        // What was left out or added, for the author to know.
  std::string problem = {};  // Why there is no result.
  Strings evidence = {};

  static Replay refused(const std::string& problem, const Strings& evidence) {
    return {"", {}, problem, evidence};
  }
};

// The trunk as it was before it took in `head`, or the trunk itself if it has not. Empty if `head`
// lies on the trunk's own line, where nothing marks the start of its change.
std::string trunk_before(const Git& git, const std::string& trunk, const std::string& head);

// Puts onto `onto` what `head` has and `bases` have not. The first base is the trunk.
Replay replay_change(const Git& git, const std::string& head, const Strings& bases,
                     const std::string& onto);

}  // namespace jaxstack
