#pragma once

#include <optional>
#include <set>

#include "util/file.h"
#include "util/text.h"

namespace jaxstack {

// Reading what Bazel has left below an execution root.

inline fs::path output_base_above(const fs::path& execution_root) {
  return execution_root.parent_path().parent_path();
}

inline std::int64_t modification_time(const struct stat& info) {
  return std::int64_t{info.st_mtim.tv_sec} * 1'000'000'000 + info.st_mtim.tv_nsec;
}

struct WrittenOutput {
  fs::path file;
  std::int64_t modified = 0;
};

// What one walk of bazel-out finds.
struct WrittenOutputs {
  std::vector<WrittenOutput> files;  // Without the dependency files.
  // Whether a source with one of the names also reaches actions in a way that their inputs do not
  // show: as a tool's runfile, or through a link of another name.
  bool has_hidden_readers = false;
};

// Those whose change time is after `since`.
WrittenOutputs list_written(const fs::path& execution_root, std::int64_t since,
                            const std::set<std::string>& source_names = {});

// The files that a compiler's dependency file, in Make's syntax, lists.
Strings parse_dependency_file(std::string_view text);

// The same for the file beside an object; none for any other output.
Strings dependencies_of(const fs::path& output);

// Where a path of an action leads. The execution root links only the repositories of the last
// build.
fs::path file_of_action(const fs::path& execution_root, const std::string& path);

// What the compilers of the objects written after `since` have read: either the system's headers,
// which they name by absolute paths, or the sources.
std::vector<fs::path> files_read_by_compilers(const fs::path& execution_root, std::int64_t since,
                                              bool of_system);

// Whether the set has the output, or a folder around it. Both are from the execution root.
bool is_among(const std::set<std::string>& outputs, fs::path output);

}  // namespace jaxstack
