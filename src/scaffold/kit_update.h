#pragma once

#include <map>
#include <string>
#include <vector>

#include "process/runner.h"

namespace jaxstack {

// Contents, by their paths in a project.
using ProjectFiles = std::map<std::string, std::string>;

// The kit as this release has it, for a project with that Python package.
ProjectFiles kit_files(const std::string& package);

// Keeps these as the text that the project's own changes of the kit are told from.
void note_original_kit(const fs::path& project, const ProjectFiles& files);

// What an update did to one file.
struct KitChange {
  enum class Kind : std::uint8_t { added, replaced, merged, conflict, removed };

  std::string path;
  Kind kind;
  std::string content = {};
};

// Brings the project's copy of the kit up to date, and merges the user's changes as git would.
// A conflict is left in its file between markers. Also makes the edits that this kit needs in the
// project's own files. Returns the files that changed.
std::vector<KitChange> update_kit(const Runner& runner, const fs::path& project);

}  // namespace jaxstack
