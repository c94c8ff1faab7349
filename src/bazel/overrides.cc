#include "bazel/overrides.h"

#include "bazel/repositories.h"

namespace jaxstack {
namespace {

bool has_folder(const TypedOverride& typed, const fs::path& folder) {
  std::error_code absent;
  return fs::equivalent(folder, typed.folder, absent);
}

// A canonical name of another version of Bazel is a likely slip.
bool has_name(const TypedOverride& typed, const std::string& canonical) {
  const std::string name = replace_all(typed.name, "@", "");
  return canonical == name ||
         names_repository(canonical, name.substr(0, name.find_last_not_of("~+") + 1));
}

}  // namespace

std::vector<TypedOverride> overrides_in(const Strings& options, const fs::path& bazel_workspace) {
  std::vector<TypedOverride> overrides;
  for (const char* flag : {"override_repository", "override_module"}) {
    std::map<std::string, std::string> folders;
    for (std::string_view value : option_values(options, flag)) {
      const std::string name(take_until(value, '='));
      folders[name] = replace_all(std::string(value), "%workspace%", bazel_workspace.string());
    }
    // An empty folder takes an earlier override back.
    for (const auto& [name, folder] : folders) {
      if (!folder.empty()) overrides.push_back({flag, name, resolve_path(bazel_workspace, folder)});
    }
  }
  return overrides;
}

std::vector<TypedOverride> prove_typed_overrides(const std::vector<TypedOverride>& typed,
                                                 const std::vector<Override>& ours,
                                                 const fs::path& execution_root) {
  std::vector<TypedOverride> idle;
  if (typed.empty()) return idle;
  const std::map<std::string, fs::path> repositories = used_repositories(execution_root);
  for (const TypedOverride& each : typed) {
    const std::string name = replace_all(each.name, "@", "");
    const auto is_its_folder = [&](const auto& entry) { return has_folder(each, entry.second); };
    const auto has_its_name = [&](const auto& entry) { return has_name(each, entry.first); };
    if (std::any_of(repositories.begin(), repositories.end(), is_its_folder) ||
        std::any_of(ours.begin(), ours.end(), [&](const Override& source) {
          return names_repository(name, source.repository);
        }))
      continue;
    const auto instead = std::find_if(repositories.begin(), repositories.end(), has_its_name);
    if (instead == repositories.end()) {
      idle.push_back(each);
      continue;
    }
    throw usage_error(
        fmt::format("Bazel ignores --{}={}={}, and would build `{}` from {}", each.flag, each.name,
                    each.folder.string(), name, fs::weakly_canonical(instead->second).string()),
        fmt::format("in your rc file or `bazel.options`, write --override_repository={}={}, or "
                    "remove the flag",
                    instead->first, each.folder.string()));
  }
  return idle;
}

std::vector<TypedOverride> unread_overrides(std::vector<TypedOverride> typed,
                                            const fs::path& output_base) {
  for (const auto& repository : local_repositories(output_base)) {
    std::erase_if(typed, [&](const TypedOverride& each) {
      return has_name(each, repository.first) && has_folder(each, repository.second);
    });
  }
  return typed;
}

Strings override_options(const Override& source, DependencySystems systems) {
  Strings options;
  if (systems.workspace || !systems.modules)
    options.push_back(
        fmt::format("--override_repository={}={}", source.repository, source.checkout.string()));
  // Also with modules off, for a plain `bazel --config=bzlmod` in the checkout.
  if (!source.module.empty())
    options.push_back(
        fmt::format("--override_module={}={}", source.module, source.checkout.string()));
  return options;
}

void prove_overrides(const std::vector<Override>& overrides, const fs::path& execution_root,
                     bool all_used) {
  if (overrides.empty()) return;
  const std::map<std::string, fs::path> repositories = used_repositories(execution_root);
  for (const Override& source : overrides) {
    bool is_used = false;
    fs::path instead;
    for (const auto& [canonical, folder] : repositories) {
      std::error_code absent;
      if (fs::equivalent(folder, source.checkout, absent)) {
        is_used = true;
      } else if (names_repository(canonical, source.repository) ||
                 (!source.module.empty() && names_repository(canonical, source.module))) {
        instead = fs::weakly_canonical(folder);
      }
    }
    if (is_used || (instead.empty() && !all_used)) continue;
    throw usage_error(
        fmt::format(
            "Bazel would not build source `{}` from {}: {}", source.name, source.checkout.string(),
            instead.empty()
                ? fmt::format("the wheels use no repository named `{}`", source.repository)
                : fmt::format("it takes `{}` from {}", source.repository, instead.string())),
        instead.empty()
            ? "check the source's `repository` in the recipe"
            : "remove the other override, from `bazel.options`, .bazelrc.user or ~/.bazelrc");
  }
}

}  // namespace jaxstack
