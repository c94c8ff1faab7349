#include "loop/bazel_options.h"

#include <cctype>

#include "host/memory.h"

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

// The option's own syntax gives `,` and `@` a meaning, even after a backslash.
std::string literal_regex(const std::string& text) {
  std::string regex;
  for (const char c : text) {
    const bool special = (c & 0x80) == 0 && std::isalnum(c) == 0 && c != '/' && c != '_';
    regex += special ? fmt::format("\\x{:02x}", c) : std::string(1, c);
  }
  return regex;
}

}  // namespace

Strings profile_options(const Profile& profile, bool limited) {
  Strings options = profile.options;
  if (limited) return options;
  append(options, profile.whole_tree_options);
  for (const std::string& flag : profile.debug_flags) options.push_back("--copt=" + flag);
  return options;
}

Strings debug_path_options(const Profile& profile, const Strings& paths,
                           const Workspace& workspace) {
  Strings options;
  if (profile.debug_flags.empty()) return options;
  for (const std::string& path : paths) {
    options.push_back(fmt::format("--per_file_copt=(^|/){}(/|$)@{}",
                                  literal_regex(within_source(path, workspace)),
                                  join(profile.debug_flags, ",")));
  }
  return options;
}

Strings override_options(const std::string& repository, const fs::path& checkout,
                         const fs::path& bazel_workspace) {
  const std::string assignment = repository + "=" + checkout.string();
  Strings options = {"--override_repository=" + assignment};
  // Whichever system is off ignores its flag, so there is no need to know which that is.
  const std::string module = read_file_if_present(bazel_workspace / "MODULE.bazel").value_or("");
  if (contains(join(split(module, " \t\r\n"), ""), "bazel_dep(name=\"" + repository + "\"")) {
    options.push_back("--override_module=" + assignment);
  }
  return options;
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
