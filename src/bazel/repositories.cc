#include "bazel/repositories.h"

#include <cctype>
#include <set>

#include "util/hash.h"
#include "util/text.h"

namespace jaxstack {

bool names_repository(const std::string& canonical, const std::string& name) {
  // A module's name has at most one separator, and a generated repository's at least two.
  const std::size_t first = canonical.find_first_of("~+");
  const std::size_t last = canonical.find_last_of("~+");
  return (first == last ? canonical.substr(0, first) : canonical.substr(last + 1)) == name;
}

std::string literal_regex(const std::string& text) {
  std::string regex;
  for (const char c : text) {
    const bool special = (c & 0x80) == 0 && std::isalnum(c) == 0 && c != '/' && c != '_';
    regex += special ? fmt::format("\\x{:02x}", c) : std::string(1, c);
  }
  return regex;
}

std::string canonical_names_regex(const std::string& name_regex) {
  return fmt::format("({0}([~+][^/~+]*)?|[^/]*[~+][^/]*[~+]{0})", name_regex);
}

std::map<std::string, fs::path> used_repositories(const fs::path& execution_root) {
  std::map<std::string, fs::path> repositories;
  // With --experimental_sibling_repository_layout they are beside it.
  for (const fs::path& folder : {execution_root / "external", execution_root.parent_path()}) {
    for (const fs::path& link : list_directory(folder)) {
      if (link != execution_root) repositories.emplace(link.filename(), link);
    }
  }
  return repositories;
}

bool is_kept_by_bazel(const std::string& path) {
  static const Strings patterns = {"*/cache/repos/v1/*", "*/install/" + std::string(32, '?') + "/*",
                                   "*/contents/" + std::string(64, '?') + "/*"};
  return matches_any(patterns, path);
}

Strings variables_of_repositories(const fs::path& output_base) {
  Strings names;
  for (const fs::path& marker : glob_paths(escape_pattern(output_base) + "/external/@*.marker")) {
    for (const std::string& line : split(read_file(marker), "\n")) {
      if (line.starts_with("ENV:")) names.push_back(line.substr(4, line.find(' ') - 4));
    }
  }
  return names;
}

std::map<std::string, fs::path> local_repositories(const fs::path& output_base) {
  std::map<std::string, fs::path> repositories;
  for (const fs::path& link : list_directory(output_base / "external")) {
    std::error_code broken;
    if (!fs::is_symlink(link, broken) || !fs::is_directory(link, broken)) continue;
    const fs::path target = resolve_path(link.parent_path(), fs::read_symlink(link, broken));
    if (!is_kept_by_bazel(target)) repositories.emplace(link.filename(), target);
  }
  return repositories;
}

std::map<std::string, std::string> repository_markers(const fs::path& output_base) {
  std::map<std::string, std::string> markers;
  for (const fs::path& marker : glob_paths(escape_pattern(output_base) + "/external/@*.marker"))
    markers[marker.filename()] = sha256(read_file(marker)).substr(0, 16);
  return markers;
}

std::string small_repository_digest(const fs::path& output_base, const std::string& marker) {
  constexpr std::size_t kMostEntries = 32;
  constexpr std::uintmax_t kMostBytes = 100'000;
  const fs::path folder = output_base / "external" / fs::path(marker.substr(1)).stem();
  if (!fs::is_directory(fs::symlink_status(folder))) return "";
  try {
    std::set<fs::path> paths;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      const bool is_small = entry.is_regular_file() ? entry.file_size() <= kMostBytes
                                                    : !entry.is_symlink() && entry.is_directory();
      if (!is_small || paths.size() == kMostEntries) return "";
      paths.insert(entry.path());
    }
    Sha256 hash;
    for (const fs::path& path : paths) {
      hash.update(fmt::format("{} {:o} {}\n", path.string(),
                              static_cast<unsigned>(fs::status(path).permissions()),
                              fs::is_directory(path) ? "" : sha256(read_file(path))));
    }
    return hash.finish().substr(0, 16);
  } catch (const std::runtime_error&) {
    return "";
  }
}

std::map<std::string, std::string> small_repositories(const fs::path& output_base) {
  std::map<std::string, std::string> digests;
  for (const std::string& marker : keys_of(repository_markers(output_base))) {
    if (std::string digest = small_repository_digest(output_base, marker); !digest.empty())
      digests[marker] = std::move(digest);
  }
  return digests;
}

}  // namespace jaxstack
