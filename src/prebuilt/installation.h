#pragma once

#include <map>
#include <string>

#include "install/change_set.h"
#include "install/decide.h"
#include "prebuilt/published.h"

namespace jaxstack {

// The SHA-256 of the installed files that may stay, by path.
std::map<std::string, std::string> files_that_may_stay(const PublishedWheel& wheel,
                                                       const InspectedWheel& present,
                                                       Extent extent);

// The least change after which the environment holds the published wheel with those of the grafted
// libraries that are its own. It has a reason if it writes every file. Throws SavedMeanwhile if a
// library came without a file, and the environment no longer has it.
ChangeSet decide(const PublishedWheel& wheel, const std::map<std::string, FinishedLibrary>& grafted,
                 const Provenance& provenance, const InspectedWheel& present,
                 const fs::path& site_packages, Extent extent);

// Whether an installer that asks about the wheel would get its own answers from the environment.
bool has_metadata_of(const PublishedWheel& wheel, const fs::path& site_packages);

// Puts the wheel's scripts, if it has any, beside the interpreter.
void install_scripts(const PublishedWheel& wheel, const fs::path& interpreter);

}  // namespace jaxstack
