#pragma once

#include <map>
#include <string>

#include "workspace/workspace.h"

namespace jaxstack {

// Where a built-in stack is cloned from.
struct StackOrigin {
  std::string url;
  std::string ref;        // Empty for the default branch.
  ReleaseLine line = {};  // That the ref belongs to; empty for any other ref.
};

// Reads a ref as people type it: a version, which the backend's release line turns into a branch or
// a tag; the full name of a release, which chooses its line; or any ref of the recipe's own URL.
StackOrigin stack_origin(const Recipe& recipe, const std::string& backend,
                         const std::string& typed);

// The workspace that a clone of a built-in stack into this folder would be.
Workspace planned_workspace(const fs::path& folder, const std::string& stack,
                            const SettingValues& flags);

// Clones the stack into the planned workspace's folder. A failure leaves that empty, and so does a
// branch that builds no wheels.
void clone_origin(const Runner& runner, const Workspace& planned, const StackOrigin& origin);

// The same for published wheels, whose commit is not known yet: at their version's tag if there is
// one, which tells the Python that they need.
void clone_near_release(const Runner& runner, const Workspace& planned, const std::string& version);

// Whether the checkout is on that branch, or at the commit that the ref names.
bool is_checked_out(const Runner& runner, const fs::path& checkout, const std::string& ref);

// The backend and the sources that go with a release, where neither the flags nor jaxstack.toml
// give them.
SettingValues settings_of_release(const Runner& runner, const Workspace& workspace,
                                  const StackOrigin& origin, const SettingValues& flags);

// When a workspace first gets a backend that has a release line: a checkout for each source that is
// pinned to that line's fork.
SettingValues settings_of_pinned_forks(const Runner& runner, const Workspace& workspace);

// For published wheels: a checkout of each pinned source whose place is not set.
SettingValues settings_of_pinned_sources(const Runner& runner, const Workspace& workspace);

// For a dry run: prints the clones of the release's sources.
void show_release_clones(const Runner& runner, const Workspace& planned, const StackOrigin& origin);

}  // namespace jaxstack
