#include "host/memory.h"

#include <sched.h>

#include <fstream>
#include <limits>

#include "util/text.h"

namespace jaxstack {
namespace {

// The number after the word `key`, or with no key the file's first.
std::optional<std::uint64_t> read_number(const fs::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// The folders of this process's control groups for that controller, and of those above them.
std::vector<fs::path> control_groups(const fs::path& system_root, const std::string& controller) {
  std::vector<fs::path> groups;
  for (const std::string& line : read_lines(system_root / "proc/self/cgroup")) {
    const std::size_t path_start = line.find(':', line.find(':') + 1) + 1;
    const bool unified = line.starts_with("0::");
    if (!unified && !contains(split(line.substr(0, path_start), ":,"), controller)) continue;
    // In a container the path may name folders that are not there, and the root holds the limit.
    groups.push_back(system_root / "sys/fs/cgroup" / (unified ? "" : controller));
    for (const std::string& part : split(line.substr(path_start), "/"))
      groups.push_back(groups.back() / part);
  }
  return groups;
}

}  // namespace

std::uint64_t memory_limit(const fs::path& system_root) {
  const auto kilobytes = read_number(system_root / "proc/meminfo", "MemTotal:");
  std::uint64_t limit = kilobytes ? *kilobytes * 1024 : std::numeric_limits<std::uint64_t>::max();
  for (const fs::path& group : control_groups(system_root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"})
      limit = std::min(limit, read_number(group / name).value_or(limit));
  }
  return limit;
}

int jobs_for_memory(std::uint64_t limit, int cores) {
  // An allowance for each of XLA's compilers, and one for Bazel's server.
  constexpr std::uint64_t kShare = std::uint64_t{2} << 30;
  const std::uint64_t fit = std::max<std::uint64_t>(limit / kShare, 2) - 1;
  return fit < static_cast<std::uint64_t>(cores) ? static_cast<int>(fit) : 0;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

int affordable_cores(const fs::path& system_root) {
  std::int64_t cores = usable_cores();
  for (const fs::path& group : control_groups(system_root, "cpu")) {
    // Without a limit, the quota is "max" or -1.
    std::int64_t quota = 0;
    std::int64_t period = 0;
    std::ifstream(group / "cpu.max") >> quota >> period;
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(cores);
}

std::uint64_t memory_kills(const fs::path& system_root) {
  return read_number(system_root / "proc/vmstat", "oom_kill").value_or(0);
}

}  // namespace jaxstack
