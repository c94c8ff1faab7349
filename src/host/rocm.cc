#include "host/rocm.h"

#include <fstream>
#include <map>

namespace jaxstack {
namespace {

// KFD gives newer APUs no CPU cores, so the architecture is what tells them apart. The MI300A
// shares gfx942 with discrete parts, and is worth building for.
bool is_integrated(const std::string& name, std::int64_t cpu_cores) {
  const Strings apus = {"gfx902",       "gfx909",  "gfx90c", "gfx1013",
                        "gfx103[3567]", "gfx1103", "gfx115?"};
  return matches_any(apus, name) || (cpu_cores > 0 && name != "gfx942");
}

}  // namespace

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

std::string gfx_name(int target_version) {
  return fmt::format("gfx{}{:x}{:x}", target_version / 10000, target_version / 100 % 100,
                     target_version % 100);
}

Strings detect_gfx_targets(const fs::path& topology) {
  Strings discrete;
  Strings integrated;
  for (const fs::path& node : list_directory(topology / "nodes")) {
    // A container may not read the nodes of devices that it was not given.
    std::ifstream file(node / "properties");
    std::map<std::string, std::int64_t> properties;
    for (std::string key, value; file >> key >> value;) {
      const std::vector<int> number = version_numbers(value);
      properties[key] = number.empty() ? 0 : number[0];
    }
    if (properties["simd_count"] == 0 || properties["gfx_target_version"] == 0) continue;
    const std::string name = gfx_name(static_cast<int>(properties["gfx_target_version"]));
    Strings& kind = is_integrated(name, properties["cpu_cores_count"]) ? integrated : discrete;
    if (!contains(kind, name)) kind.push_back(name);
  }
  Strings targets = discrete.empty() ? integrated : discrete;
  std::sort(targets.begin(), targets.end());
  return targets;
}

}  // namespace jaxstack
