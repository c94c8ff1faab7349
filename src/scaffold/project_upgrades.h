#pragma once

#include <functional>

#include "scaffold/kit_update.h"

namespace jaxstack {

// What the kit needs of a project's own files, where an earlier release made them.
struct ProjectUpgrades {
  std::vector<KitChange> changes;
  Strings left;  // For each that the user's edits stand in the way of, how to make it by hand.
};

// `as_created` gives a file's text as `new` wrote it, or "".
ProjectUpgrades plan_project_upgrades(
    const fs::path& project, const std::string& package,
    const std::function<std::string(const std::string&)>& as_created);

}  // namespace jaxstack
