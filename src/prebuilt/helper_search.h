#pragma once

#include "prebuilt/library_sources.h"

namespace jaxstack {

// Finds the sources that define what a graft lacks, by compiling the likeliest. `taken` are those
// that it has, and `earlier` those that helped last time. Gives at least one, or throws
// `needs_own_build`.
LibrarySources::Found find_helpers(LibrarySources& sources, const LibrarySources::Found& taken,
                                   const MissingDefinitions& missing,
                                   const std::vector<fs::path>& earlier);

}  // namespace jaxstack
