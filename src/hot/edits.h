#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "sources/touched.h"
#include "workspace/workspace.h"

namespace jaxstack {

// A file that may not be what it was at some earlier build.
struct Edit {
  enum class Kind : std::uint8_t {
    modified,
    unrecorded,  // Written since, where git keeps no record: it may be new.
    added,
    removed,
    other,  // A link, a submodule, or a change that has no file.
  };

  fs::path file;  // With its links resolved.
  Kind kind = Kind::modified;
};

// The sources as they are now, to be held against earlier builds.
class PresentSources {
 public:
  // `watched` has the sources and then the other local repositories. Writes after `since` are
  // found.
  PresentSources(const Runner& runner, std::vector<Source> sources,
                 const std::vector<Source>& watched, const AnswerCache& cache, std::int64_t since);

  const SourceStates& states() const { return states_; }
  // What differs from a build that started then, with those states.
  std::vector<Edit> edits_since(const SourceStates& built, std::int64_t started) const;
  // Whether this file's content is accounted for by `edits_since`, though it has been written.
  bool accounts_for(const fs::path& file) const { return written_.contains(file); }

 private:
  void find_unrecorded(const std::vector<fs::path>& touched);

  const Runner& runner_;
  std::vector<Source> sources_;
  SourceStates states_;
  std::set<fs::path> written_;
  std::vector<fs::path> unrecorded_;
};

// The real paths of the C and C++ files that `hot.debug_files` names, each by the end of its path.
std::vector<fs::path> files_to_debug(const Runner& runner, const Workspace& workspace);

// Whether a file is named like C or C++, so that only actions read it, and not Bazel itself.
bool is_cpp_file(const fs::path& file);

}  // namespace jaxstack
