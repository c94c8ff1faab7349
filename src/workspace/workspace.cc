#include "workspace/workspace.h"

#include <unistd.h>

#include "tools/git.h"
#include "util/embedded.h"
#include "util/secrets.h"
#include "util/toml_file.h"
#include "util/user_file.h"
#include "workspace/left_secrets.h"

namespace jaxstack {
namespace {

bool has_every_marker(const fs::path& folder, const Strings& markers) {
  return std::all_of(markers.begin(), markers.end(),
                     [&](const std::string& marker) { return fs::exists(folder / marker); });
}

bool is_retired(const fs::path& folder, const RetiredRecipe& retired) {
  const auto holds_text = [&](const auto& entry) {
    const fs::path file = folder / entry.first;
    return fs::is_regular_file(file) && contains(lower(read_file(file)), lower(entry.second));
  };
  return !retired.has.empty() && has_every_marker(folder, retired.markers) &&
         std::all_of(retired.has.begin(), retired.has.end(), holds_text);
}

bool has_markers(const fs::path& folder, const Recipe& recipe) {
  return has_every_marker(folder, recipe.markers) || is_retired(folder, recipe.retired);
}

// The built-in stack that the folder is a checkout of; "" if none.
std::string recognise(const fs::path& folder, const std::map<std::string, Recipe>& recipes) {
  for (const auto& [name, recipe] : recipes) {
    if (has_markers(folder, recipe)) return name;
  }
  return "";
}

// Fills in `stack` where no setting gives it.
Recipe load_recipe(const fs::path& root, std::string& stack, bool needs_targets) {
  if (stack.empty() && fs::exists(root / "stack.toml")) stack = "stack.toml";
  if (const fs::path path = resolve_path(root, stack); fs::is_regular_file(path)) {
    return Recipe::parse(read_file(path, kMaxTomlBytes), path, needs_targets);
  }
  const std::map<std::string, Recipe> recipes = Recipe::built_in();
  if (stack.empty()) stack = recognise(root, recipes);
  if (!recipes.contains(stack)) {
    throw usage_error(
        fmt::format("there is no recipe at {}",
                    resolve_path(root, stack.empty() ? "stack.toml" : stack).string()),
        "restore that file, or set `stack` in jaxstack.toml to a file or to one of: " +
            join(keys_of(recipes), ", "));
  }
  const Recipe& recipe = recipes.at(stack);
  if (!has_markers(root, recipe)) {
    throw usage_error(
        fmt::format("{} is not a checkout of {}, which has {}", root.string(), stack,
                    join(recipe.markers, ", ")),
        fmt::format("run `jaxstack develop --stack {}` in an empty folder to clone one", stack));
  }
  return recipe;
}

}  // namespace

std::optional<fs::path> Workspace::find_root(const fs::path& start) {
  std::vector<fs::path> folders = {start};
  while (folders.back() != start.root_path()) folders.push_back(folders.back().parent_path());
  for (const fs::path& folder : folders) {
    if (fs::exists(folder / "jaxstack.toml") || fs::exists(folder / "stack.toml")) return folder;
  }
  // From the outside in, since rocm-jax holds a checkout of jax.
  const std::map<std::string, Recipe> recipes = Recipe::built_in();
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    if (!recognise(*folder, recipes).empty()) return *folder;
  }
  return std::nullopt;
}

Workspace Workspace::with(SettingValues flags) const {
  flags.insert(settings.flags.begin(), settings.flags.end());
  return find(root, flags, settings.variables);
}

Workspace Workspace::find(const fs::path& start, const SettingValues& flags,
                          const Inherited& variables) {
  const std::optional<fs::path> root = find_root(start);
  if (!root) {
    throw usage_error(fmt::format("there is no jaxstack.toml in {} or above it", start.string()),
                      "go to a workspace or a checkout of jax or rocm-jax, or make one with "
                      "`jaxstack new DIR` or "
                      "`jaxstack develop --stack NAME`");
  }
  const SettingLayers layers(*root, flags, variables);
  std::string stack = layers.stack();
  Recipe recipe = load_recipe(*root, stack, !layers.mention_prebuilt());
  Settings settings = layers.resolve(recipe, stack);
  recipe.choose_backend(settings.backend);
  for (const auto& [name, value] : recipe.env)
    learn_secrets({fmt::format("{}={}", name, value)}, "the recipe");
  learn_secrets(recipe.bazel_options, "the recipe");
  for (const auto& [name, value] : settings.bazel_env) recipe.env[name] = value;
  return {*root, std::move(recipe), std::move(settings)};
}

std::optional<FileLock> Workspace::lock(const Runner& runner) const {
  // The host's, because a container shares the checkouts with it.
  const fs::path shared = HostOrContainer().state(root);
  std::optional<FileLock> held = runner.lock(shared / "lock");
  if (held) remove_left_secrets(*this);
  runner.write_file(shared / ".gitignore", "*\n");
  return held;
}

void Workspace::keep_detected(const Runner& runner, const SettingValues& values) const {
  for (const auto& [key, setting] : values)
    runner.console().note(fmt::format("Detected {} = {}", key, setting.as_toml()));
  if (!values.empty())
    runner.perform([&] { store_settings(detected_settings_path(state()), values); });
}

fs::path Workspace::rescue(const File& file, const std::string& sha256,
                           const std::string& name) const {
  // By content, so that a second edit never overwrites the first.
  fs::path path = state() / "rescued" / sha256.substr(0, 12) / name;
  fs::create_directories(path.parent_path());
  const File copy = File::create(path, 0644);
  copy.copy_from(file);
  if (fsync(copy.descriptor()) != 0) throw file_error("write", path);
  return path;
}

void Workspace::store(const Runner& runner, const SettingValues& values) const {
  for (const auto& [key, setting] : values) {
    if (runner.skips(
            fmt::format("set {} = {} in {}", key, setting.as_toml(), settings_file().string())))
      continue;
    const std::vector<Secret> secrets = secrets_of(key, setting);
    if (std::any_of(secrets.begin(), secrets.end(), [](const Secret& s) { return s.is_certain; })) {
      Console::warn(fmt::format("`{}` holds a secret, which is now in jaxstack.toml", key),
                    fmt::format("if that file is shared, set {} instead", variable_for(key)));
    }
  }
  runner.perform([&] {
    if (!fs::exists(settings_file())) {
      write_user_file(settings_file(), embedded_folder("templates").at("jaxstack.toml"));
      // It has no place in somebody else's repository.
      if (!recipe.markers.empty()) Git(runner, root).exclude(settings_file());
    }
    store_settings(settings_file(), values);
  });
}

fs::path Workspace::bazel_workspace(const WheelRecipe& wheel) const {
  return wheel.built_in.empty() ? bazel_workspace() : settings.sources.at(wheel.built_in).path;
}

void refuse_retired(const fs::path& checkout, const Recipe& recipe) {
  if (!is_retired(checkout, recipe.retired)) return;
  throw usage_error(fmt::format("this branch of {} builds no wheels any more", recipe.name),
                    recipe.retired.advice);
}

void refuse_retired(const Workspace& workspace) {
  refuse_retired(workspace.root, workspace.recipe);
}

void make_ignored_folder(const fs::path& folder) {
  if (fs::create_directories(folder)) write_file(folder / ".gitignore", "*\n");
}

}  // namespace jaxstack
