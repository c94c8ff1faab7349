#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "install/change_set.h"
#include "install/saved_builds.h"

namespace jaxstack {

// How much of a wheel the user wants installed.
enum class Extent : std::uint8_t { least, whole };

// Why `decide` would install the whole wheel; its cause is `none` if it would not.
Reason reason_for_whole_wheel(const std::optional<Receipt>& receipt, const Installed& installed,
                              const Artifacts& artifacts, Extent extent = Extent::least);

// The least change after which the environment holds what the artifacts' wheel would install.
// Reads and writes nothing.
ChangeSet decide(const std::string& wheel, const std::optional<Receipt>& receipt,
                 const Installed& installed, const Artifacts& artifacts,
                 Extent extent = Extent::least);

// The same for a saved build. `present` has every file that the wheel's installs have there now.
ChangeSet decide(const std::string& wheel, const std::optional<Receipt>& receipt,
                 const Installed& installed, const SavedWheel& saved, const Strings& present);

}  // namespace jaxstack
