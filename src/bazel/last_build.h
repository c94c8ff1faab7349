#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "bazel/build_spec.h"

namespace jaxstack {

// Bazel's latest undisturbed build of a wheel's inputs, which a hot refresh starts from. The
// outputs are that build's for as long as none is newer than `artifacts.built_at`.
struct LastBuild {
  Artifacts artifacts;       // Of the files, only the libraries.
  std::int64_t started = 0;  // By the clock of the file system.
  std::string command;       // What `digest_of` gave.
  std::map<std::string, fs::path> local_repositories;
  // The variables that Bazel's options pass on from the user's shell.
  Strings inherited_variables;
  // A short digest of each variable that Bazel was started with.
  Variables variables;
  std::map<std::string, std::string> repository_markers;
  std::map<std::string, std::string> small_repositories;

  // The caller holds the workspace's lock.
  static void save(const Workspace& workspace, const BuildSpec& spec, const Artifacts& artifacts,
                   std::int64_t started, const Strings& inherited_variables);
  static std::optional<LastBuild> load(const Workspace& workspace, const BuildSpec& spec);

  // Equal for specs whose builds of the inputs are the same call of Bazel.
  static std::string digest_of(const BuildSpec& spec);
  // What a source file held in that build, as far as git or a kept copy tells.
  std::optional<std::string> text_of(const Runner& runner, const Workspace& workspace,
                                     const fs::path& file) const;
  // A digest of each variable that Bazel would now get with another value; "" if with none.
  Variables changed_variables(const BuildSpec& spec) const;
  // Whether a repository of that build has been fetched again, and may have come out differently.
  bool has_other_repositories(const BuildSpec& spec) const;
};

}  // namespace jaxstack
