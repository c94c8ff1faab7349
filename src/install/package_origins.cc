#include "install/package_origins.h"

#include <unistd.h>

#include "util/file.h"
#include "util/secrets.h"

namespace jaxstack {
namespace {

// Those that the manuals of pip and uv list. Asking the programs would take longer than a run.
std::vector<fs::path> installer_settings(const Inherited& variables) {
  std::vector<fs::path> files = {variables.get("PIP_CONFIG_FILE"), variables.get("UV_CONFIG_FILE"),
                                 resolve_path("/", "~/.pip/pip.conf"), "/etc/pip.conf"};
  Strings folders = split(variables.get("XDG_CONFIG_DIRS"), ":");
  append(folders, {"/etc/xdg", "/etc", user_config_folder().parent_path()});
  for (const fs::path folder : folders)
    files.insert(files.end(), {folder / "pip/pip.conf", folder / "uv/uv.toml"});
  for (fs::path folder = fs::current_path();; folder = folder.parent_path()) {
    files.insert(files.end(), {folder / "uv.toml", folder / "pyproject.toml"});
    if (folder == folder.parent_path()) return files;
  }
}

}  // namespace

std::string package_origins(const Inherited& variables, const std::string& version) {
  std::string origins;
  for (const auto& [name, value] : variables.all()) {
    if (value.empty() ||
        !matches_any({"PIP_*INDEX_URL", "UV_*INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX",
                      "UV_INDEX_STRATEGY", "PIP_FIND_LINKS", "UV_FIND_LINKS"},
                     name))
      continue;
    origins += fmt::format("{}={}\n", name, value);
    for (const std::string& place : split(replace_all(value, "file://", ""), ", ")) {
      for (const fs::path& wheel : glob_paths(
               fmt::format("{}/jax*-{}[-+]*.whl", escape_pattern(place), escape_pattern(version))))
        origins += file_signature(wheel);
    }
  }
  for (const fs::path& file : installer_settings(variables)) {
    if (access(file.c_str(), R_OK) != 0 || !fs::is_regular_file(file)) continue;
    const std::string text = read_file(file);
    const std::size_t start = file.filename() == "pyproject.toml" ? text.find("[tool.uv") : 0;
    if (start != std::string::npos) origins += text.substr(start);
  }
  return hide_secrets(origins);
}

}  // namespace jaxstack
