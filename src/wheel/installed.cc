#include "wheel/installed.h"

#include <unistd.h>

#include <set>

#include "util/json.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

// Python's order of preference among the files of one module name; 0 for other files.
int import_rank(const std::string& file_name) {
  const std::string suffix = file_name.substr(std::min(file_name.find('.'), file_name.size()));
  if (suffix == ".py") return 1;
  if (suffix == ".so") return 2;
  if (suffix == ".abi3.so") return 3;
  return suffix.starts_with(".cpython-") && suffix.ends_with(".so") ? 4 : 0;
}

std::string module_name(const std::string& file_name) {
  return file_name.substr(0, file_name.find('.'));
}

// Installers write this file for everything but an install by name (PEP 610).
Json direct_url(const fs::path& info_folder) {
  return Json::parse(read_text(info_folder / "direct_url.json"), nullptr, false);
}

}  // namespace

InstalledDistribution::InstalledDistribution(fs::path info_folder)
    : info_folder_(std::move(info_folder)) {
  // An egg's name may go on with its Python, or lack the version.
  const std::string stem = info_folder_.stem();
  const std::size_t dash =
      info_folder_.extension() == ".egg-info" ? stem.find('-') : stem.rfind('-');
  name_ = normalize_name(stem.substr(0, dash));
  version_ = dash == std::string::npos ? join(field("version", "PKG-INFO"), "")
                                       : stem.substr(dash + 1, stem.find('-', dash + 1) - dash - 1);
}

std::vector<InstalledDistribution> InstalledDistribution::find(const fs::path& site_packages,
                                                               const std::string& normalized_name) {
  std::vector<InstalledDistribution> found;
  for (const fs::path& entry : list_directory(site_packages)) {
    if (entry.extension() != ".dist-info") continue;
    if (InstalledDistribution candidate(entry); matches_any({normalized_name}, candidate.name()))
      found.push_back(std::move(candidate));
  }
  return found;
}

std::string InstalledDistribution::text_of(const char* file) const {
  return fs::is_regular_file(info_folder_ / file) ? read_file(info_folder_ / file) : "";
}

const Record& InstalledDistribution::record() const {
  if (!record_) record_ = parse_record(text_of("RECORD"));
  return *record_;
}

Strings InstalledDistribution::field(const std::string& key, const char* file) const {
  Strings values;
  for (const auto& [found, value] : metadata_fields(text_of(file))) {
    if (found == key) values.push_back(value);
  }
  return values;
}

bool InstalledDistribution::is_editable() const {
  Json direct = direct_url(info_folder_);
  return direct.is_object() && direct["dir_info"].is_object() &&
         direct["dir_info"]["editable"] == true;
}

std::string InstalledDistribution::provenance() const {
  Json direct = direct_url(info_folder_);
  const bool has_url = direct.is_object() && direct["url"].is_string();

  return fmt::format("version {} from {}{}", version(),
                     has_url ? percent_decode(direct["url"].get<std::string>()) : "a package index",
                     installer().empty() ? "" : ", by " + installer());
}

bool is_installer_note(const fs::path& path) {
  static const Strings notes = {"INSTALLER", "RECORD", "REQUESTED", "direct_url.json"};
  const std::string name = path.filename();
  return path.parent_path().extension() == ".dist-info" &&
         (contains(notes, name) || name.starts_with("uv_"));
}

bool is_record(const fs::path& path) {
  return is_installer_note(path) && path.filename() == "RECORD";
}

std::map<std::string, std::string> wheel_contents(const Record& record) {
  std::map<std::string, std::string> contents;
  for (const RecordEntry& entry : record) {
    const fs::path path = entry.path;
    const bool outside = path.is_absolute() || contains(split(entry.path, "/"), "..");
    if (!outside && !entry.hash.empty() && !is_installer_note(path) &&
        path.parent_path().filename() != "__pycache__") {
      contents.emplace(entry.path, entry.sha256());
    }
  }
  return contents;
}

std::map<std::string, std::string> top_level_modules(const Strings& paths) {
  const std::set<std::string> all(paths.begin(), paths.end());
  std::map<std::string, std::string> modules;
  for (const std::string& path : paths) {
    const Strings parts = split(path, "/");
    if (import_rank(parts.back()) == 0) continue;
    std::string folder;
    for (const std::string& part : parts) {
      const bool is_file = &part == &parts.back();
      if (!is_file && contains(part, ".")) break;
      const std::string init = folder + part + "/__init__.py";
      if (is_file || all.contains(init)) {
        modules.emplace(replace_all(folder, "/", ".") + module_name(part), is_file ? path : init);
        break;
      }
      folder += part + "/";
    }
  }
  return modules;
}

Strings preferred_siblings(const fs::path& site_packages, const Strings& paths) {
  std::map<fs::path, std::map<std::string, int>> ranks_by_folder;
  for (const fs::path path : paths) {
    const std::string name = path.filename();
    // The import check covers top-level modules.
    if (import_rank(name) == 0 || !path.has_parent_path()) continue;
    int& rank = ranks_by_folder[path.parent_path()][module_name(name)];
    rank = std::max(rank, import_rank(name));
  }
  Strings siblings;
  for (const auto& [folder, ranks] : ranks_by_folder) {
    for (const fs::path& entry : list_directory(site_packages / folder)) {
      const std::string name = entry.filename();
      const auto ours = ranks.find(module_name(name));
      if (ours == ranks.end()) continue;
      const bool is_package = name == ours->first && fs::exists(entry / "__init__.py") &&
                              !contains(paths, (folder / name / "__init__.py").string());
      if (is_package || import_rank(name) > ours->second) siblings.push_back(entry);
    }
  }
  return siblings;
}

void remove_installed_files(const fs::path& site_packages, const Strings& paths) {
  std::set<fs::path> folders;
  for (const fs::path path : paths) {
    fs::remove(site_packages / path);
    for (fs::path folder = path.parent_path(); !folder.empty(); folder = folder.parent_path()) {
      folders.insert(folder);
    }
  }
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    fs::remove_all(site_packages / *folder / "__pycache__");
    rmdir((site_packages / *folder).c_str());
  }
}

}  // namespace jaxstack
