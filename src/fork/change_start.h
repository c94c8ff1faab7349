#pragma once

#include <string>

#include "fork/fork.h"

namespace jaxstack {

// A branch that is to go upstream, and what is known of the trunk that it was made on.
struct BranchOnTrunk {
  std::string name;
  std::string head;
  std::string trunk;  // As it was before a merge commit took the branch in.
  std::string mirror;
  std::string pull_base = {};  // The trunk as GitHub last compared the pull request with it.
  bool is_merged = false;      // Whether GitHub says so of the pull request.
  // The trunk's present commit by its name, and the same for a pull request's base. One against
  // another branch, such as a release's, may hold the trunk's commits too.
  Variables trunk_tips = {};
};

// Which of a branch's commits are its own.
struct ChangeStart {
  Strings bases;  // What these lack is the change. The first is the trunk.
  Strings notes = {};
  std::string problem = {};  // Why nobody can tell.
  Strings evidence = {};
};

// Leaves out whatever the trunk has or had, be it since rebased, squashed or dropped.
ChangeStart find_change_start(const Fork& fork, const BranchOnTrunk& branch);

}  // namespace jaxstack
