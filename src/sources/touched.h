#pragma once

#include <cstdint>
#include <vector>

#include "sources/source_state.h"

namespace jaxstack {

// What was written in some sources during a span of time, whether or not it was changed back.
struct Touched {
  std::vector<fs::path> files;
  bool has_folders = false;  // Whether a folder gained or lost an entry.
};

// Goes by the inodes' change times, which no program can set, later than `since` and up to `until`.
// Leaves out what the recipe ignores, and what git ignores unless it is named like a source file.
// An ignored environment is left out whole: installers change its times by linking to its files.
Touched find_touched(const Runner& runner, const std::vector<Source>& sources, std::int64_t since,
                     std::int64_t until);

// Whether a file is named like one that Bazel or a compiler reads.
bool is_named_like_source(const std::string& path);

// Whether a file is named like an editor's backup, lock or swap file.
bool is_editors_file(const fs::path& file);
// Whether a file is one from which Bazel learns what to build.
bool is_bazel_file(const fs::path& file);

}  // namespace jaxstack
