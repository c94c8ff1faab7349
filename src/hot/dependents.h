#pragma once

#include <optional>
#include <string>

#include "hot/routes.h"
#include "hot/way.h"

namespace jaxstack {

// Where the paths in Bazel's actions lead.
struct SourceRoots {
  BuildOutputs outputs;
  fs::path workspace;
  fs::path output_base;
};

// Who read each of the user's files in one build, by the file's real path, with a line for each.
// Throws NeedsBazel if the build's outputs no longer tell.
std::string list_dependents(const Routes& routes, const Steps& steps, const SourceRoots& roots);

// Looks a file up in that list. Nothing if nothing reads it.
std::optional<Readers> find_dependents(std::string_view list, const fs::path& file);

// What the rules that fetched an output base's repositories have read, which no action shows.
struct RepositoryInputs {
  Strings variables;
  Strings paths;       // Of files and folders, from the root of a repository or of the machine.
  std::string digest;  // Changes when any repository is fetched with another result.

  static RepositoryInputs read(const fs::path& output_base);
  bool may_hold(const fs::path& file) const;
};

void to_json(Json& json, const Readers& readers);
void from_json(const Json& json, Readers& readers);

}  // namespace jaxstack
