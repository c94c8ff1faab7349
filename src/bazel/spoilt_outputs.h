#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "bazel/outputs.h"
#include "util/file.h"
#include "util/text.h"

namespace jaxstack {

// Bazel takes a source's digest when a build starts, and its action reads the file later. If the
// file changes in between, Bazel keeps the output under the old digest, and uses it again as soon
// as the change is undone. Only deleting that output makes it run the action again.

// Gives the outputs, from the execution root, of the actions that read a file with one of these
// names; nothing if that cannot be told.
using ReaderQuery = std::function<std::optional<std::set<std::string>>(const Strings& file_names)>;

// The outputs written after `since` that may have been made from a file as it was for a while.
// A dependency file settles that for its object, and the query for any other output.
std::vector<fs::path> find_spoilt_outputs(const fs::path& execution_root, std::int64_t since,
                                          const std::vector<fs::path>& touched,
                                          const ReaderQuery& readers_of);

// The objects that are older than one of these headers of the system, and have read it.
std::vector<fs::path> find_outdated_objects(const fs::path& execution_root, const Strings& headers);

// The outputs of all actions in the answer of `aquery --output=jsonproto`; nothing if it is not
// one.
std::optional<std::set<std::string>> outputs_in_action_graph(std::string_view json);

}  // namespace jaxstack
