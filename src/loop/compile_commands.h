#pragma once

#include <cstddef>

#include "workspace/workspace.h"

namespace jaxstack {

// Writes compile_commands.json at the workspace's root, for the files that go into these wheels.
// Returns how many there are.
std::size_t write_compile_commands(const Runner& runner, const Workspace& workspace,
                                   const Strings& wheels);

}  // namespace jaxstack
