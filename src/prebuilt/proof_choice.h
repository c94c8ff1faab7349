#pragma once

#include "prebuilt/grafts.h"

namespace jaxstack {

// Which of these commits of one source a wheel that records none was built from, by proving files
// in which they differ. Nothing if none of them passes.
std::optional<std::string> choose_by_proof(const GraftContext& context, const PublishedWheel& wheel,
                                           const Source& source, const Strings& commits);

}  // namespace jaxstack
