#pragma once

#include <optional>
#include <string>

#include "bazel/action_graph.h"
#include "tools/bazel.h"

namespace jaxstack {

// An action's command as Bazel would start it: in the execution root, with only its own variables.
Command replayed(const ActionCommand& action, const fs::path& execution_root);

// The same with the variables that Bazel passes on to it: those named, and without a PATH of the
// action's own, the user's search paths.
ActionCommand with_inherited(ActionCommand action, Strings names, const BazelCommand& bazel);

// The first argument that matches one of these patterns.
std::optional<std::string> find_option(const Strings& arguments, const Strings& patterns);

// The arguments as the lines of a file that a compiler or `ar` takes as `@FILE`.
std::string response_file(const Strings& arguments);

}  // namespace jaxstack
