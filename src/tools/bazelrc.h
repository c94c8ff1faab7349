#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tools/bazel.h"

namespace jaxstack {

// Gives a file's text, from the disk or from a commit; nothing if there is no such file.
using FileReader = std::function<std::optional<std::string>(const fs::path&)>;

// Every option that Bazel would see for the command, in Bazel's order: those of the rc files, then
// the command's own, with each --config expanded. An option and its value may be two words.
Strings effective_options(const BazelCommand& command,
                          const FileReader& read = read_file_if_present);

// The rc files that Bazel reads for the command, or would if they were there.
std::vector<fs::path> rc_files_read(const BazelCommand& command);

// The values given to an option, as `--name=VALUE` or `--name VALUE`, in order.
Strings option_values(const Strings& options, const std::string& name);

// Whether the options turn on a cache or a service, such as "remote_cache".
bool uses_service(const Strings& options, const std::string& name);

// The last of `--name`, `--noname` and `--name=VALUE`.
bool boolean_option(const Strings& options, const std::string& name, bool otherwise);

// Where a Bazel workspace declares its external repositories. With both, a module wins.
struct DependencySystems {
  bool modules = false;    // In MODULE.bazel.
  bool workspace = false;  // In WORKSPACE.
};

// From the workspace's files, its rc files, the command's options and the defaults of Bazel's
// version. Without `bazel_version`, that of .bazelversion holds. Starts no process.
DependencySystems dependency_systems(const BazelCommand& command,
                                     const std::string& bazel_version = "",
                                     const FileReader& read = read_file_if_present);

}  // namespace jaxstack
