#pragma once

#include <optional>

#include "install/environment.h"
#include "workspace/facts.h"

namespace jaxstack {

// The checkout that the environment should import in place; empty if there is none.
fs::path editable_checkout(const Workspace& workspace);

// What published wheels add to a workspace's requirements.
struct PublishedRequirements {
  Strings pins = {};  // "name[extra]==version" for each of the recipe's wheels, which is installed.
  Strings origins = {};    // The same as `prebuilt.wheels` has them.
  Strings others = {};     // That setting's other items.
  std::string state = {};  // Changes when what any of them needs may have.
};

// Installs what the recipe needs before a build: its requirements, and a checkout of jax or else
// the matching release. `built_here` names distributions that an index must not replace.
void install_requirements(const Runner& runner, const Workspace& workspace, const Python& python,
                          Facts& facts, const Strings& built_here, bool again,
                          const PublishedRequirements& published = {});

}  // namespace jaxstack
