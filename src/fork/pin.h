#pragma once

#include <map>
#include <string>

#include "fork/fork.h"
#include "workspace/workspace.h"

namespace jaxstack {

// A pin's move to another commit, and what becomes of each of its patches.
struct PinChange {
  std::string source;
  std::string before;
  std::string after;
  std::string sha256;  // Of the archive; empty where git fetches it, and in a dry run.
  std::map<fs::path, std::string> files;  // Their new text, by path from the workspace's root.
  Strings needed;
  Strings upstream;  // These are taken off the list.
  std::map<std::string, std::string> conflicting;
  std::string pull_request = {};
  std::string dormant = {};  // What became of a dormant pin that disagreed, or now does.

  // As lines for people to read.
  Strings describe(bool is_done) const;
};

// Works out what moving the pin changes, and writes nothing.
PinChange plan_pin(const Runner& runner, const Workspace& given, const std::string& name,
                   const std::string& ref);

// The same for the trunk of the fork, as a branch and a pull request.
PinChange propose_pin(const Fork& fork, const Workspace& workspace, const std::string& source,
                      const std::string& ref);

}  // namespace jaxstack
