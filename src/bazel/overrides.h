#pragma once

#include <string>
#include <vector>

#include "tools/bazelrc.h"

namespace jaxstack {

// A checkout that is built in place of one of Bazel's repositories.
struct Override {
  std::string name;        // Of the source.
  std::string repository;  // As the main repository calls it.
  std::string module;      // The `bazel_dep` behind that name; empty if there is none.
  fs::path checkout;
};

// An override that the user gives to Bazel, in an rc file or an option.
struct TypedOverride {
  std::string flag;  // "override_repository" or "override_module".
  std::string name;
  fs::path folder;
};

// Those in force among these options.
std::vector<TypedOverride> overrides_in(const Strings& options, const fs::path& bazel_workspace);

// Throws if the build with this execution root took one of those repositories from elsewhere,
// unless one of `ours` outranks it. Returns those that name no repository of the build.
std::vector<TypedOverride> prove_typed_overrides(const std::vector<TypedOverride>& typed,
                                                 const std::vector<Override>& ours,
                                                 const fs::path& execution_root);

// Those that Bazel has not read at all. It reads some only to load a build, as it does every
// module.
std::vector<TypedOverride> unread_overrides(std::vector<TypedOverride> typed,
                                            const fs::path& output_base);

// The options for it, but for a generated repository, whose canonical name only Bazel knows.
Strings override_options(const Override& source, DependencySystems systems);

// Throws if the build with this execution root took a source from elsewhere, or, with `all_used`,
// did not use one. Bazel ignores an override whose name it does not know.
void prove_overrides(const std::vector<Override>& overrides, const fs::path& execution_root,
                     bool all_used);

}  // namespace jaxstack
