#include "workspace/left_secrets.h"

#include "util/secrets.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

// Only releases that keep secrets out make the private folder, and only the others write that file.
bool is_from_earlier_release(const fs::path& state) {
  return fs::exists(state) &&
         (!fs::exists(state / "private") || fs::exists(state / "build-events.json"));
}

std::vector<fs::path> files_below(const fs::path& folder, const Strings& patterns) {
  std::vector<fs::path> files;
  for (const std::string& pattern : patterns) {
    for (fs::path& file : glob_paths(escape_pattern(folder) + "/" + pattern))
      files.push_back(std::move(file));
  }
  return files;
}

// Those of a stored file, which the settings may no longer have.
void learn_stored_secrets(const Json& content, const Variables& known_variables) {
  const auto learn_variable = [&](const std::string& pair) {
    if (known_variables.contains(pair.substr(0, pair.find('=')))) return learn_secrets({pair}, "");
    for (const Secret& secret : find_secret_variables({pair})) learn_secret(secret, "");
  };
  const Json flat = content.flatten();
  for (const auto& [place, value] : flat.items()) {
    if (!value.is_string()) continue;
    const std::string text = value;
    if (fs::path(place).parent_path().filename() == "env")
      learn_variable(fs::path(place).filename().string() + "=" + text);
    if (!contains(text, "=") && !contains(text, "://")) continue;
    const Strings words = shell_split(text).value_or(Strings{text});
    // It may be one option with a space, or a line of them.
    if (text.starts_with('-') && !contains(text, " -")) learn_secrets({text}, "");
    learn_secrets(words, "");
    for (const std::string& word : place.ends_with("/command") ? words : Strings()) {
      if (matches_any({"[A-Za-z_]*=*"}, word)) learn_variable(word);
    }
  }
}

void seal_stored_secrets(const Workspace& workspace, const std::vector<fs::path>& files) {
  std::map<fs::path, Json> contents;
  for (const fs::path& file : files) {
    Json content = Json::parse(read_file(file), nullptr, false);
    if (!content.is_object() || !content["version"].is_number_integer()) continue;
    learn_stored_secrets(content, workspace.recipe.env);
    contents[file] = std::move(content);
  }
  for (auto& [file, content] : contents) {
    const std::string sealed = state_text(content["version"], content);
    if (has_seal(sealed)) update_file(file, sealed);
  }
}

// Bazel cannot use a digest, so the lines go.
void drop_secret_lines(const fs::path& file) {
  Strings lines = split(read_file_if_present(file).value_or(""), "\n");
  const std::size_t dropped = std::erase_if(lines, [](const std::string& line) {
    return has_seal(seal_secrets(line)) || !find_secrets(split(line, " ")).empty();
  });
  if (dropped > 0) write_file(file, join(lines, "\n") + "\n");
}

void clean_earlier_state(const Workspace& workspace, const fs::path& state) {
  std::vector<fs::path> stored =
      files_below(state, {"*.json", "receipts/*.json", "saved/*named/*.json", "packed/*.json",
                          "packed/*/*.json", "compiled/*/*.json", "last-build/*.json",
                          "building/*.json", "test-options/*.json", "bisect/*.json"});
  const Strings in_environment = {"jaxstack.json", ".jaxstack-receipts/*/*.json"};
  std::vector<fs::path> environments = files_below(state, {"venv*"});
  if (state == workspace.state()) environments.push_back(workspace.settings.venv);
  std::vector<FileLock> locks;
  for (const fs::path& environment : std::set(environments.begin(), environments.end())) {
    const std::vector<fs::path> files = files_below(environment, in_environment);
    if (!files.empty()) locks.emplace_back(environment / "jaxstack.json.lock", Console());
    stored.insert(stored.end(), files.begin(), files.end());
  }
  seal_stored_secrets(workspace, stored);
  for (const fs::path& log : files_below(state, {"bisect/*.log", "bisect/*/*.log"}))
    update_file(log, hide_secrets(read_file(log)));
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (!files_below(state, {"cache/build-py-" + wheel.name + "-*"}).empty())
      drop_secret_lines(workspace.bazel_workspace(wheel) / ".jax_configure.bazelrc");
  }
  // All of these are made again when they are needed.
  for (const fs::path& file :
       files_below(state, {"run.sh", "query-*.bazelrc", "query.out", "cache/build-py-*",
                           "hot/*/*/steps*", "hot/*/*/index.json", "build-events.json"}))
    fs::remove(file);
}

void make_private_folder(const fs::path& folder) {
  fs::create_directories(folder);
  fs::permissions(folder, fs::perms::owner_all);
  for (const fs::path& file : list_directory(folder)) fs::remove_all(file);
}

}  // namespace

void remove_left_secrets(const Workspace& workspace) {
  const fs::path shared = HostOrContainer().state(workspace.root);
  std::vector<fs::path> states = list_directory(shared / "places");
  states.push_back(shared);
  for (const fs::path& state : states) {
    if (!is_from_earlier_release(state)) continue;
    clean_earlier_state(workspace, state);
    make_private_folder(state / "private");
  }
  make_private_folder(workspace.private_folder());
}

void remove_left_secrets_if_idle(const Workspace& workspace) {
  try {
    if (!is_from_earlier_release(workspace.state()) &&
        list_directory(workspace.private_folder()).empty())
      return;
    if (const auto lock = FileLock::if_free(HostOrContainer().state(workspace.root) / "lock"))
      remove_left_secrets(workspace);
  } catch (const std::runtime_error&) {
    return;  // The workspace may be somebody else's, or on a disk that is only read.
  }
}

}  // namespace jaxstack
