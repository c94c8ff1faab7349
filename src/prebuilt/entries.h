#pragma once

#include <string>
#include <vector>

#include "bazel/configuration.h"
#include "tools/python.h"
#include "workspace/workspace.h"

namespace jaxstack {

// An item of `prebuilt.wheels` that is one of the recipe's wheels.
struct PublishedEntry {
  const WheelRecipe* recipe = nullptr;
  std::string text;
};

// The items of `prebuilt.wheels`, sorted by their names alone.
struct PublishedEntries {
  std::vector<PublishedEntry> wheels;  // In the recipe's order.
  Strings others;

  // Throws unless they name at least one of the recipe's wheels, and none twice.
  static PublishedEntries of(const Workspace& workspace);
  bool has(const WheelRecipe& wheel) const;
};

// Changes when an item does, or the file that it names.
std::string entry_signature(const Workspace& workspace, const std::string& entry);

// What, besides the sources, decides the content of a prebuilt workspace's wheels.
Configuration prebuilt_configuration(const Workspace& workspace, const Python& python);

// A release's version as people type it, in the form that its wheels have.
std::string release_version(const std::string& typed);

// The requirements that make that release, for the workspace's backend.
Strings release_requirements(const Workspace& workspace, const std::string& version);

}  // namespace jaxstack
