#include "sources/checkout_files.h"

#include <unistd.h>

#include <set>

namespace jaxstack {
namespace {

// The part of the path, from its start, that names a file or a link; "" if none does.
std::string first_file_on(const fs::path& checkout, const std::string& path) {
  fs::path part;
  for (const fs::path& name : fs::path(path)) {
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(checkout / (part /= name), ignored);
    if (!fs::is_directory(status)) return fs::exists(status) ? part : "";
  }
  return "";
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the folders
void remove_empty_tree(const fs::path& folder) {
  if (!fs::is_directory(fs::symlink_status(folder))) return;
  for (const fs::path& entry : list_directory(folder)) remove_empty_tree(entry);
  rmdir(folder.c_str());
}

}  // namespace

bool has_checkout_file(const fs::path& checkout, const std::string& path) {
  return first_file_on(checkout, path) == path;
}

Strings files_in_the_way(const fs::path& checkout, const Strings& written, const Strings& removed) {
  std::set<std::string> found;
  for (const std::string& path : written) {
    const std::string file = first_file_on(checkout, path);
    if (!file.empty() && file != path) found.insert(file);
    if (!file.empty() || !fs::is_directory(checkout / path)) continue;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(checkout / path)) {
      if (!fs::is_directory(entry.symlink_status()))
        found.insert(entry.path().lexically_relative(checkout));
    }
  }
  for (const std::string& path : removed) found.erase(path);
  return {found.begin(), found.end()};
}

void remove_checkout_file(const fs::path& checkout, const std::string& path) {
  const std::string file = first_file_on(checkout, path);
  if (file == path) fs::remove(checkout / path);
  if (!file.empty() && file != path) return;
  for (fs::path folder = path; !folder.empty(); folder = folder.parent_path()) {
    if (rmdir((checkout / folder).c_str()) != 0 && errno != ENOENT) return;
  }
}

void place_checkout_file(const fs::path& checkout, const std::string& path,
                         const fs::path& staged) {
  const fs::path file = checkout / path;
  fs::create_directories(file.parent_path());
  remove_empty_tree(file);
  fs::rename(staged, file);
}

}  // namespace jaxstack
