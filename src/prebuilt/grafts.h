#pragma once

#include <map>
#include <string>
#include <vector>

#include "prebuilt/commands.h"
#include "prebuilt/published.h"
#include "util/timings.h"

namespace jaxstack {

// The published libraries with every change since the base.
struct PublishedGrafts {
  std::map<std::string, FinishedLibrary> libraries;  // By path from site-packages.
  Strings files;  // The changed sources that they hold, as the user would type them.
  std::set<std::string> reads = {};  // The real paths of all that their compiles have read.
};

// What grafting onto published wheels works with. The caller holds the workspace's lock.
struct GraftContext {
  const Runner& runner;
  const Workspace& workspace;
  const PublishedBase& base;
  CompileCommands& commands;
  fs::path python;         // The environment's interpreter.
  fs::path site_packages;  // Where the libraries will be loaded from.
};

// Compiles, proves and grafts, and changes nothing in the environment. Throws `needs_own_build`
// unless every change is carried, and SavedMeanwhile if a file was written after `started`, which
// is by the file system's clock from before `present` was read. `installed` has the SHA-256 of the
// files that are intact in the environment, by path. A dry run prints the compiles, and gives none.
PublishedGrafts graft_changes(const GraftContext& context, const SourceStates& present,
                              std::int64_t started,
                              const std::map<std::string, std::string>& installed,
                              Timings& timings);

// Makes ahead what every graft onto these libraries needs.
void prepare_published(const Runner& runner, const Workspace& workspace, const PublishedBase& base);

}  // namespace jaxstack
