#pragma once

#include <map>
#include <string>

#include "workspace/workspace.h"

namespace jaxstack {

// Where a source is cloned for published wheels, without patches.
struct CloneStart {
  std::string commit;
  std::string url;  // Of its pin; empty if that does not tell.
};

// The branch, tag or commit that a source is cloned at: the setting, or the recipe's, filled in.
std::string clone_ref(const Runner& runner, const Workspace& workspace, const SourceRecipe& source);

// Clones each source that has a place but no checkout, with its patches, and checks the others.
// Warns once of a dormant pin that disagrees, or with `again` each time. The caller holds the
// workspace's lock.
void ensure_checkouts(const Runner& runner, const Workspace& workspace, bool again = false,
                      const std::map<std::string, CloneStart>& starts = {});

// Notes in the user's cache that the workspace builds from its checkouts that lie outside it.
void remember_outside_checkouts(const Runner& runner, const Workspace& workspace);

// The workspace around the folder, or else the one that last built from the checkout around it.
Workspace find_workspace_of_checkout(const fs::path& folder, const SettingValues& flags);

}  // namespace jaxstack
