#pragma once

#include "prebuilt/library_sources.h"

namespace jaxstack {

// One published library with the changes.
struct LibraryGraft {
  std::optional<FinishedLibrary> finished;  // Nothing if its published bytes will do.
  std::vector<fs::path> sources;            // All that were proved for it, or added to it.
};

// Proves those of the changed sources that the library holds, and grafts them with the helpers that
// they need. Writes nothing if the result is the one with the digest `installed`.
LibraryGraft graft_library(LibrarySources& sources, const std::vector<fs::path>& changed,
                           const std::string& installed);

}  // namespace jaxstack
