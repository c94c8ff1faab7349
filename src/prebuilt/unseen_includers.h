#pragma once

#include "prebuilt/library_sources.h"

namespace jaxstack {

// The checkouts may lack some of a library's sources, which no scan of `#include` lines then finds.
// Throws `needs_own_build` if the library shows that such a source uses a function or variable that
// a changed header declares.
void refuse_unseen_includers(LibrarySources& sources, const LibrarySources::Found& proved);

}  // namespace jaxstack
