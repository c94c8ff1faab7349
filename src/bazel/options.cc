#include "bazel/options.h"

#include "bazel/repositories.h"
#include "host/memory.h"
#include "tools/bazelrc.h"

namespace jaxstack {
namespace {

// Bazel matches against paths such as "external/xla/xla/pjrt/a.cc", so a path on disk loses the
// part that leads to its source.
std::string within_source(const std::string& given, const Workspace& workspace) {
  const fs::path on_disk = resolve_path(workspace.root, given);
  std::string path = given;
  std::vector<fs::path> roots = {workspace.bazel_workspace()};
  for (const auto& entry : workspace.settings.sources) roots.push_back(entry.second.path);
  for (const fs::path& root : roots) {
    const std::string below =
        root.empty() || !fs::exists(on_disk) ? "/" : relative_inside(on_disk, root);
    if (!below.starts_with('/') && below != "." && below.size() < path.size()) path = below;
  }
  Strings parts = split(path, "/");
  std::erase(parts, ".");
  return join(parts, "/");
}

// The repository that a path names, as "@xla//xla/pjrt", "external/xla+/xla/pjrt" or the folder of
// a checkout do, and the rest of it. The name is empty for any other path.
std::pair<std::string, std::string> split_repository(const std::string& given,
                                                     const Workspace& workspace) {
  Strings parts = split(given, "/:");
  if (parts.size() > 1 && parts[0] == "external")
    parts = {parts.begin() + 1, parts.end()};
  else if (!given.starts_with('@'))
    parts.clear();
  std::erase(parts, "...");
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (source.repository.empty()) continue;
    if (resolve_path(workspace.root, given) == workspace.settings.sources.at(source.name).path)
      return {source.repository, ""};
    if (!parts.empty() && names_repository(replace_all(parts[0], "@", ""), source.repository))
      return {source.repository, join({parts.begin() + 1, parts.end()}, "/")};
  }
  return {};
}

// What the path of a source file below `given` holds, as Bazel spells it.
std::string debug_path_regex(const std::string& given, const Workspace& workspace,
                             bool has_modules) {
  const auto [repository, rest] = split_repository(given, workspace);
  std::string plain = literal_regex(within_source(given, workspace));
  // Under WORKSPACE a repository has one name, and most ways to write it match as they are.
  if (repository.empty() || (!has_modules && (plain == literal_regex(repository) ||
                                              given.starts_with("external/" + repository + "/"))))
    return plain;
  return "external/" + canonical_names_regex(literal_regex(repository)) +
         (rest.empty() ? "" : "/" + literal_regex(rest));
}

}  // namespace

Strings profile_options(const Profile& profile, bool limited) {
  Strings options = profile.options;
  if (limited) return options;
  append(options, profile.whole_tree_options);
  for (const std::string& flag : profile.debug_flags) options.push_back("--copt=" + flag);
  return options;
}

Strings debug_path_options(const Profile& profile, const Strings& paths, const Workspace& workspace,
                           bool has_modules) {
  Strings options;
  if (profile.debug_flags.empty()) return options;
  for (const std::string& path : paths) {
    options.push_back(fmt::format("--per_file_copt=(^|/){}(/|$)@{}",
                                  debug_path_regex(path, workspace, has_modules),
                                  join(profile.debug_flags, ",")));
  }
  return options;
}

Strings corrective_options(const Strings& effective) {
  Strings options;
  // Clang leaves a sanitizer's symbols to the program, which XLA's -Wl,--no-undefined forbids.
  if (contains(" " + join(option_values(effective, "linkopt"), " "), " -fsanitize="))
    options.emplace_back("--linkopt=-Wl,--unresolved-symbols=ignore-all");
  // A library that is only in the remote cache cannot be installed.
  if (contains(effective, "--remote_download_minimal") ||
      contains(lower(join(option_values(effective, "remote_download_outputs"), " ")), "minimal"))
    options.emplace_back("--remote_download_outputs=toplevel");
  return options;
}

bool has_cache(const Strings& options) {
  return uses_service(options, "disk_cache") || uses_service(options, "remote_cache") ||
         uses_service(options, "remote_executor");
}

Strings hot_cache_options(const Strings& effective, bool is_hot_by_default) {
  const std::string modes = lower(join(option_values(effective, "remote_download_outputs"), " "));
  const bool wants_few = contains(modes, "minimal") || contains(modes, "toplevel") ||
                         contains(effective, "--remote_download_minimal") ||
                         contains(effective, "--remote_download_toplevel");
  const bool spares_network = uses_service(effective, "remote_executor") ||
                              (uses_service(effective, "remote_cache") && wants_few);
  if (!has_cache(effective) || (spares_network && !is_hot_by_default)) return {};
  // Bazel fails with the second alone.
  return {"--remote_download_outputs=all", "--noexperimental_inmemory_dotd_files"};
}

std::string cache_guard_option(const std::string& bazel_version) {
  // The later flag's default guards only the main repository.
  return version_numbers(bazel_version) >= std::vector{8, 3}
             ? "--guard_against_concurrent_changes=full"
             : "--experimental_guard_against_concurrent_changes";
}

Strings resource_options(const Settings& settings) {
  Strings options;
  std::int64_t jobs = settings.jobs;
  if (jobs == 0 && settings.remote_executor.empty())
    jobs = jobs_for_memory(memory_limit(), usable_cores());
  if (jobs > 0) options.push_back(fmt::format("--jobs={}", jobs));
  if (!settings.remote_cache.empty()) options.push_back("--remote_cache=" + settings.remote_cache);
  if (!settings.remote_executor.empty()) {
    // JAX's .bazelrc would keep every action local.
    append(options,
           {"--remote_executor=" + settings.remote_executor, "--spawn_strategy=remote,local"});
  }
  return options;
}

}  // namespace jaxstack
