#include "host/rocm.h"

#include <map>

namespace jaxstack {

std::string rocm_version(const fs::path& root) {
  const Strings words = split(read_file_if_present(root / ".info/version").value_or(""), "- \r\n");
  return words.empty() || version_numbers(words[0]).empty() ? "" : words[0];
}

std::string rocm_namespace(const std::string& version) {
  const std::vector<int> numbers = version_numbers(version);
  if (numbers.empty()) return "";
  return numbers[0] == 6 ? "60" : std::to_string(numbers[0]);
}

std::optional<fs::path> find_system_rocm(const fs::path& opt) {
  if (!rocm_version(opt / "rocm").empty()) return opt / "rocm";
  std::map<std::vector<int>, fs::path> by_version;
  for (const fs::path& folder : list_directory(opt)) {
    if (!folder.filename().string().starts_with("rocm-")) continue;
    const std::string version = rocm_version(folder);
    if (!version.empty()) by_version[version_numbers(version)] = folder;
  }
  return by_version.empty() ? std::nullopt : std::optional(by_version.rbegin()->second);
}

std::optional<fs::path> find_pip_rocm(const Runner& runner, const std::string& search_path) {
  const std::optional<fs::path> tool = find_program("rocm-sdk", search_path);
  if (!tool) return std::nullopt;
  const std::string hint = "install ROCm's headers with `pip install 'rocm[libraries,devel]'`";
  // This unpacks the development files, once.
  runner.run_or_throw({{*tool, "init"}}, "rocm-sdk cannot set up ROCm", hint);
  const Strings lines = split(
      runner.query_or_throw({{*tool, "path", "--root"}}, "rocm-sdk names no root", hint), "\r\n");
  return lines.empty() ? std::nullopt : std::optional<fs::path>(lines.back());
}

}  // namespace jaxstack
