#include "bazel/last_build.h"

#include "bazel/repositories.h"
#include "util/hash.h"

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuiltFile, path, digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Artifacts, provenance, files, digests, digests_are_sha256,
                                   built_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LastBuild, artifacts, started, command,
                                                local_repositories, inherited_variables, variables,
                                                repository_markers, small_repositories)

namespace {

constexpr int kLastBuildVersion = 2;

fs::path last_build_path(const Workspace& workspace, const BuildSpec& spec) {
  return workspace.state() / "last-build" / (spec.wheel->name + ".json");
}

// A value may be a secret.
Variables variable_digests(const BuildSpec& spec) {
  Variables variables = spec.bazel.env;
  variables.merge(current_environment());
  for (auto& entry : variables) entry.second = sha256(entry.second).substr(0, 8);
  return variables;
}

}  // namespace

void LastBuild::save(const Workspace& workspace, const BuildSpec& spec, const Artifacts& artifacts,
                     std::int64_t started, const Strings& inherited_variables) {
  LastBuild build = {artifacts,
                     started,
                     digest_of(spec),
                     jaxstack::local_repositories(spec.bazel.output_base),
                     inherited_variables,
                     variable_digests(spec),
                     jaxstack::repository_markers(spec.bazel.output_base),
                     jaxstack::small_repositories(spec.bazel.output_base)};
  std::erase_if(build.artifacts.files,
                [](const auto& entry) { return !could_be_library(entry.first); });
  for (const auto& stamp : artifacts.stamps) build.artifacts.digests.erase(stamp.first);
  save_state(last_build_path(workspace, spec), kLastBuildVersion, build);
}

std::optional<LastBuild> LastBuild::load(const Workspace& workspace, const BuildSpec& spec) {
  return load_state_as<LastBuild>(last_build_path(workspace, spec), kLastBuildVersion);
}

std::string LastBuild::digest_of(const BuildSpec& spec) {
  BazelCommand command = spec.bazel;
  command.targets = {spec.target};
  return sha256(to_line({command.command().argv, command.workspace, command.rc_files}));
}

Variables LastBuild::changed_variables(const BuildSpec& spec) const {
  Variables now = variable_digests(spec);
  Variables changed;
  for (const std::string& name : differing_keys(variables, now)) changed[name] = now[name];
  return changed;
}

bool LastBuild::has_other_repositories(const BuildSpec& spec) const {
  const auto now = jaxstack::repository_markers(spec.bazel.output_base);
  return std::any_of(repository_markers.begin(), repository_markers.end(), [&](const auto& entry) {
    const auto& [marker, digest] = entry;
    if (!now.contains(marker)) return true;
    return now.at(marker) != digest &&
           (!small_repositories.contains(marker) ||
            small_repositories.at(marker) !=
                small_repository_digest(spec.bazel.output_base, marker));
  });
}

}  // namespace jaxstack
