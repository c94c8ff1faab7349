#pragma once

#include <optional>
#include <vector>

#include "prebuilt/published.h"
#include "tools/python.h"
#include "workspace/workspace.h"

namespace jaxstack {

// Where an installer that is given a target folder puts a wheel's scripts.
inline constexpr const char* kScriptsFolder = "bin";

// Holds the workspace's published wheels, each in a folder of its own.
fs::path pristine_root(const Workspace& workspace);

// The recipe's wheels among `prebuilt.wheels`, each proved against its RECORD. Starts the installer
// only for one that is new or damaged, and gives nothing if a dry run would have to. The caller
// holds the workspace's lock.
std::optional<std::vector<PublishedWheel>> unpack_published(const Runner& runner,
                                                            const Workspace& workspace,
                                                            const Python& python);

}  // namespace jaxstack
