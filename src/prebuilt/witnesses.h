#pragma once

#include "prebuilt/library_sources.h"

namespace jaxstack {

// Proves other sources of the library that use the headers on which these edits newly rely, and
// returns them. `earlier` are those that served last time. Throws `needs_own_build` if one differs,
// or if none can be had for a header through which an edit calls into the library.
std::vector<fs::path> prove_new_reliance(LibrarySources& sources,
                                         const LibrarySources::Found& grafted,
                                         const std::vector<fs::path>& earlier);

// The checkouts may lack some of a library's sources, which no scan of `#include` lines then finds.
// Throws `needs_own_build` if the library shows that such a source uses a function or variable that
// a changed header declares.
void refuse_unseen_includers(LibrarySources& sources, const LibrarySources::Found& proved);

}  // namespace jaxstack
