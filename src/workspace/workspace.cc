#include "workspace/workspace.h"

#include "util/embedded.h"
#include "util/toml_file.h"

namespace jaxstack {
namespace {

Recipe load_recipe(const fs::path& root, const std::string& stack) {
  const fs::path path = resolve_path(root, stack);
  if (!fs::is_regular_file(path)) {
    throw usage_error(fmt::format("there is no recipe at {}", path.string()),
                      "restore that file, or set `stack` in jaxstack.toml");
  }
  return Recipe::parse(read_file(path, kMaxTomlBytes), path);
}

// Patterns that hide a folder and its contents, if it lies in the source.
void hide(Source& source, const fs::path& folder) {
  std::string pattern = relative_inside(folder, source.path);
  if (pattern == "." || pattern.starts_with('/')) return;
  for (const char* special : {"\\", "*", "?", "[", "!"}) {
    pattern = replace_all(pattern, special, std::string("\\") + special);
  }
  append(source.ignore, {pattern, pattern + "/*"});
}

}  // namespace

std::optional<fs::path> Workspace::find_root(const fs::path& start) {
  for (fs::path folder = start;; folder = folder.parent_path()) {
    if (fs::exists(folder / "jaxstack.toml") || fs::exists(folder / "stack.toml")) return folder;
    if (folder == folder.root_path()) return std::nullopt;
  }
}

Workspace Workspace::find(const fs::path& start, const SettingValues& flags) {
  const std::optional<fs::path> root = find_root(start);
  if (!root) {
    throw usage_error(fmt::format("there is no jaxstack.toml in {} or above it", start.string()),
                      "go to a workspace, or make one with `jaxstack new DIR`");
  }
  const SettingLayers layers(*root, flags);
  Recipe recipe = load_recipe(*root, layers.stack());
  Settings settings = layers.resolve(recipe);
  return {*root, std::move(recipe), std::move(settings)};
}

std::optional<FileLock> Workspace::lock(const Runner& runner) const {
  if (runner.dry_run()) return std::nullopt;
  fs::create_directories(state());
  FileLock held(state() / "lock", runner.console());
  update_file(state() / ".gitignore", "*\n");
  return held;
}

void Workspace::store(const Runner& runner, const SettingValues& values) const {
  for (const auto& [key, setting] : values) {
    runner.skips(
        fmt::format("set {} = {} in {}", key, setting.as_toml(), settings_file().string()));
  }
  if (runner.dry_run()) return;
  if (!fs::exists(settings_file())) {
    write_file(settings_file(), embedded_folder("templates").at("jaxstack.toml"));
  }
  store_settings(settings_file(), values);
}

std::vector<Source> Workspace::sources() const {
  std::vector<Source> all = {{recipe.name, root, recipe.ignore}};
  for (const SourceRecipe& source : recipe.sources) {
    const fs::path& path = settings.source_paths.at(source.name);
    if (!path.empty()) all.push_back({source.name, path, source.ignore});
  }
  for (Source& source : all) {
    // Settings are compared by value, and the rest is output or another source.
    for (const fs::path& ours : {settings_file(), state(), dist(), settings.venv})
      hide(source, ours);
    for (const Source& other : all) hide(source, other.path);
  }
  return all;
}

void make_ignored_folder(const fs::path& folder) {
  if (fs::create_directories(folder)) write_file(folder / ".gitignore", "*\n");
}

}  // namespace jaxstack
