#pragma once

#include "util/error.h"
#include "util/text.h"

namespace jaxstack {

// `jaxstack --supervise LEASH [CMD...]` is what runs first in each of jaxstack's containers.
inline constexpr const char* kSuperviseFlag = "--supervise";

// Runs the command with this jaxstack on PATH, reaps orphans as a first process must, and returns
// the command's status. The caller outside holds a lock on the file LEASH; when that goes, however
// it died, so does the command. Without a command it keeps the container alive.
Exit supervise(const Strings& arguments);

}  // namespace jaxstack
