#include "host/rocm.h"

#include <map>

namespace jaxstack {
namespace {

std::optional<fs::path> newest_rocm(const std::vector<fs::path>& roots) {
  std::map<std::vector<int>, fs::path> by_version;
  for (const fs::path& root : roots) {
    const std::string version = rocm_version(root);
    if (!version.empty()) by_version[version_numbers(version)] = root;
  }
  return by_version.empty() ? std::nullopt : std::optional(by_version.rbegin()->second);
}

bool holds_hip_runtime(const fs::path& folder) {
  return !glob_paths(escape_pattern(folder) + "/libamdhip64.so*").empty();
}

}  // namespace

std::string rocm_version(const fs::path& root) {
  const Strings words = split(read_text(root / ".info/version"), "- \r\n");
  return words.empty() || version_numbers(words[0]).empty() ? "" : words[0];
}

fs::path rocm_root(const fs::path& folder) {
  if (folder.empty() || !rocm_version(folder).empty()) return folder;
  // The links say which of several is the chosen one. Each goes with the depth of its root.
  const std::map<std::string, int> links = {{"bin", 1}, {"bin/hipcc", 2}, {"core", 0}, {"lib", 1}};
  for (const auto& [link, depth] : links) {
    std::error_code absent;
    fs::path root = fs::canonical(folder / link, absent);
    for (int up = 0; up < depth; ++up) root = root.parent_path();
    if (!absent && !rocm_version(root).empty()) return root;
  }
  return newest_rocm(glob_paths(escape_pattern(folder) + "/core-*")).value_or(folder);
}

Strings missing_from_rocm(const fs::path& root) {
  Strings missing;
  for (const char* part : {"bin/hipcc", "include/hip/hip_runtime.h"}) {
    if (file_signature(root / part).empty()) missing.emplace_back(part);
  }
  // A distribution's own packages use lib64, or a folder named after the CPU.
  if (glob_paths(escape_pattern(root) + "/lib*/libamdhip64.so*").empty() &&
      glob_paths(escape_pattern(root) + "/lib/*-linux-gnu/libamdhip64.so*").empty())
    missing.emplace_back("lib/libamdhip64.so");
  return missing;
}

Variables rocm_variables(const fs::path& root, const std::string& library_path) {
  Variables variables = {{"ROCM_PATH", root}};
  // The system's folders are searched anyway, and in front they would hide every wheel's own.
  std::error_code ignored;
  if (fs::equivalent(root, "/usr", ignored) ||
      root.string().find_first_of(":;") != std::string::npos)
    return variables;
  Strings folders;
  for (const char* below : {"lib", "lib64", "lib/rocm_sysdeps/lib"}) {
    if (fs::is_directory(root / below, ignored)) folders.push_back(root / below);
  }
  if (folders.empty()) return variables;
  const std::string own = join(folders, ":");
  std::string& path = variables["LD_LIBRARY_PATH"] = library_path;
  for (std::size_t start = 0; start < path.size();) {
    const std::size_t end = std::min(path.find_first_of(":;", start), path.size());
    if ((path + ":").compare(start, own.size() + 1, own + ":") == 0) return variables;
    // An empty entry is the current folder.
    if (holds_hip_runtime(end == start ? "." : path.substr(start, end - start))) {
      path.insert(start, own + ":");
      return variables;
    }
    start = end + 1;
  }
  path += (path.empty() ? "" : ":") + own;
  return variables;
}

std::string rocm_namespace(const std::string& version) {
  const std::vector<int> numbers = version_numbers(version);
  if (numbers.empty()) return "";
  return numbers[0] == 6 ? "60" : std::to_string(numbers[0]);
}

std::optional<fs::path> find_system_rocm(const fs::path& opt) {
  if (fs::path usual = rocm_root(opt / "rocm"); !rocm_version(usual).empty()) return usual;
  std::vector<fs::path> roots = glob_paths(escape_pattern(opt) + "/rocm-*");
  for (fs::path& root : roots) root = rocm_root(root);
  return newest_rocm(roots);
}

std::optional<fs::path> find_pip_rocm(const Runner& runner, const std::string& search_path) {
  const std::optional<fs::path> tool = find_program("rocm-sdk", search_path);
  if (!tool) return std::nullopt;
  const std::string hint =
      "install `rocm[libraries,devel]` with pip from AMD's own index; PyPI has only a placeholder";
  // This unpacks the development files, once.
  runner.run_or_throw({{*tool, "init"}}, "rocm-sdk cannot set up ROCm", hint);
  const Strings lines = split(
      runner.query_or_throw({{*tool, "path", "--root"}}, "rocm-sdk names no root", hint), "\r\n");
  return lines.empty() ? std::nullopt : std::optional<fs::path>(lines.back());
}

}  // namespace jaxstack
