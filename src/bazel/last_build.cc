#include "bazel/last_build.h"

#include "bazel/repositories.h"
#include "tools/git.h"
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

fs::path kept_text_path(const Workspace& workspace, const GitEntry& entry) {
  return workspace.state() / "hot/texts" / entry.substr(entry.find(' ') + 1);
}

// git does not have the sources that were built without a commit.
void keep_edited_texts(const Workspace& workspace, const SourceStates& sources) {
  constexpr std::size_t kMostKept = 200;
  const fs::path folder = kept_text_path(workspace, "");
  if (list_directory(folder).size() > 2 * kMostKept) fs::remove_all(folder);
  std::size_t kept = 0;
  for (const SourceState& source : sources) {
    for (const auto& [path, change] : source.changes) {
      if (!change.present.starts_with("100") ||
          !matches_any({"*.cc", "*.cpp", "*.cxx", "*.c"}, path) || ++kept > kMostKept)
        continue;
      if (const fs::path copy = kept_text_path(workspace, change.present); !fs::exists(copy))
        write_file(copy, read_file_if_present(fs::path(source.path) / path).value_or(""));
    }
  }
}

// A value may be a secret.
Variables variable_digests(const BuildSpec& spec) {
  Variables variables = spec.bazel.env;
  variables.insert(spec.bazel.inherited.all().begin(), spec.bazel.inherited.all().end());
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
  keep_edited_texts(workspace, artifacts.provenance.sources);
}

std::optional<std::string> LastBuild::text_of(const Runner& runner, const Workspace& workspace,
                                              const fs::path& file) const {
  for (const SourceState& source : artifacts.provenance.sources) {
    const std::string path = relative_inside(file, fs::weakly_canonical(source.path));
    if (path.starts_with('/')) continue;
    if (const auto change = source.changes.find(path); change != source.changes.end())
      return read_file_if_present(kept_text_path(workspace, change->second.present));
    Outcome blob =
        Git(runner, source.path).query({"cat-file", "blob", source.commit + ":./" + path});
    if (blob.ok()) return std::move(blob.out);
  }
  return std::nullopt;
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
