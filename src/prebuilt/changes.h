#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "prebuilt/published.h"

namespace jaxstack {

// Each changed file that a compile may read, by its real path, with its content in the base;
// nothing if it is new.
using Originals = std::map<fs::path, std::optional<std::string>>;

// How the checkouts differ from what the published wheels were built from. Paths are real ones.
struct BaseChanges {
  Originals originals;
  // The sources that changed or that may include a changed file, without tests. Each exists now.
  std::vector<fs::path> sources;
  // The file names of the headers that changed, or that may include one that did.
  std::set<std::string, std::less<>> header_names;
};

// Whether any of the published libraries was linked from a source of this file name.
using HoldsSource = std::function<bool(const std::string& name)>;

// Sorts every difference, committed or not, without starting Bazel or a compiler. Throws
// `needs_own_build` for one that no graft can carry, and if more than `most_sources` of the sources
// are held. `present` has the states of the base's sources. The cache keeps what the base's files
// include, which takes a second to scan.
BaseChanges find_changes(const Runner& runner, const PublishedBase& base,
                         const SourceStates& present, const HoldsSource& is_held,
                         std::size_t most_sources, const AnswerCache& cache = {{}, false});

// Makes that scan ahead.
void prepare_changes(const Runner& runner, const PublishedBase& base, const AnswerCache& cache);

}  // namespace jaxstack
