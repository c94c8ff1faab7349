#include <unordered_map>

#include "doctor/checks.h"
#include "util/hash.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

// Images are often stripped of tests, headers and archives, and work.
bool is_code(const RecordEntry& entry) {
  const std::string& path = entry.path;
  return !entry.hash.empty() && !path.starts_with("../") && !contains(path, "/tests/") &&
         (path.ends_with(".py") || path.ends_with(".so") || contains(path, ".so.") ||
          path.ends_with("/ptxas") || contains(path, "/libdevice."));
}

// Another distribution's row for a path, with other content.
struct Claim {
  const InstalledDistribution* by;
  const RecordEntry* entry;
};

using Claims = std::unordered_multimap<std::string_view, Claim>;

// What has become of one distribution's files.
struct Damage {
  Strings missing;
  Strings changed;
  Strings other_versions;
  std::map<const InstalledDistribution*, Strings> overwritten_by;
  std::map<const InstalledDistribution*, Strings> shared_with;  // Ours is the one in place.
};

Damage inspect(const InstalledDistribution& distribution, const Claims& claims, bool thorough) {
  Damage damage;
  struct stat record {};
  stat(distribution.record_path().c_str(), &record);
  const std::string site = distribution.site().string() + "/";
  for (const RecordEntry& entry : distribution.record()) {
    if (!is_code(entry)) continue;
    const std::string path = site + entry.path;
    struct stat info {};
    if (stat(path.c_str(), &info) != 0) {
      damage.missing.push_back(entry.path);
      continue;
    }
    const Claim* rival = nullptr;
    for (auto [claim, end] = claims.equal_range(entry.path); claim != end; ++claim) {
      const Claim& other = claim->second;
      if (other.by->site() == distribution.site() && other.entry->hash != entry.hash)
        rival = &other;
    }
    const std::string size = std::to_string(info.st_size);
    const bool is_doubtful = thorough || (rival != nullptr && rival->entry->size == size) ||
                             std::tie(info.st_mtim.tv_sec, info.st_mtim.tv_nsec) >
                                 std::tie(record.st_mtim.tv_sec, record.st_mtim.tv_nsec);
    const bool is_right =
        (entry.size.empty() || entry.size == size) &&
        (!is_doubtful || entry.sha256().empty() || entry.sha256() == sha256_of(File::open(path)));
    if (rival != nullptr && (is_right || rival->entry->size == size)) {
      // The packages of a namespace each bring its __init__.py.
      if (matches_any({"nvidia/__init__.py", "jax_plugins/__init__.py"}, entry.path)) continue;
      (is_right ? damage.shared_with : damage.overwritten_by)[rival->by].push_back(entry.path);
    } else if (!is_right) {
      damage.changed.push_back(entry.path);
    }
  }
  return damage;
}

void report_rivals(const InstalledDistribution& ours, const Damage& damage, Findings& findings) {
  for (const bool has_lost : {true, false}) {
    for (const auto& [rival, paths] : has_lost ? damage.overwritten_by : damage.shared_with) {
      const InstalledDistribution& winner = has_lost ? *rival : ours;
      const InstalledDistribution& loser = has_lost ? ours : *rival;
      Finding finding = {
          has_lost ? Severity::fault : Severity::warning,
          "shared-files",
          fmt::format("{} {} has overwritten files of {} {}", winner.name(), winner.version(),
                      loser.name(), loser.version()),
          {"both own " + summarize(paths),
           fmt::format("what needs {} needs an environment of its own", rival->name())},
          ""};
      cure_by_reinstalling(ours, finding);
      if (!finding.packages.empty()) finding.packages.uninstall = {rival->name()};
      findings.push_back(finding);
    }
  }
}

void report_damage(const InstalledDistribution& distribution, const Damage& damage,
                   bool is_part_of_jax, Findings& findings) {
  const auto add = [&](bool is_fault, const char* id, const std::string& what,
                       const Strings& paths) {
    findings.push_back({is_fault ? Severity::fault : Severity::warning,
                        id,
                        fmt::format("{} {} {}", distribution.name(), distribution.version(), what),
                        {fmt::format("in {}: {}", distribution.site().string(), summarize(paths))},
                        ""});
    cure_by_reinstalling(distribution, findings.back());
  };
  // Whether a vendor's library is needed, the loader's findings say.
  const bool lacks_module =
      std::any_of(damage.missing.begin(), damage.missing.end(), [](const std::string& path) {
        return !fs::path(path).filename().string().starts_with("lib") &&
               !path.starts_with("nvidia/");
      });
  if (!damage.missing.empty())
    add(is_part_of_jax || lacks_module, "files-missing", "has lost files", damage.missing);
  // People do edit an installed file on purpose.
  if (!damage.changed.empty())
    add(false, "files-changed", "has files that differ from its RECORD", damage.changed);
  if (!damage.other_versions.empty())
    add(false, "installed-twice", "was installed over another version, or under it",
        damage.other_versions);
}

// What an earlier version has left may be imported in place of this one's.
void report_strays(const InstalledDistribution& distribution, Findings& findings) {
  Strings paths;
  for (const RecordEntry& entry : distribution.record()) paths.push_back(entry.path);
  Strings strays = preferred_siblings(distribution.site(), paths);
  if (strays.empty()) return;
  findings.push_back(
      {Severity::fault, "stray-files",
       fmt::format("Python imports other files in place of those of {}", distribution.name()),
       strays, "move these out of their folder: " + join(strays, ", ")});
}

}  // namespace

void check_installed_files(const Inventory& inventory,
                           const std::vector<const InstalledDistribution*>& distributions,
                           bool thorough, Findings& findings, Strings& unchecked) {
  Claims claims;
  for (const auto& [name, distribution] : inventory.distributions) {
    for (const RecordEntry& entry : distribution.record()) {
      if (is_code(entry)) claims.emplace(entry.path, Claim{&distribution, &entry});
    }
  }
  const std::map<std::string, Package> own = inventory.packages();
  Strings unrecorded;
  for (const InstalledDistribution* distribution : distributions) {
    // conda rewrites a library's search path after its RECORD is made.
    if (distribution->record().empty() || distribution->is_from_conda()) {
      unrecorded.push_back(distribution->name());
      continue;
    }
    Damage damage = inspect(*distribution, claims, thorough);
    if (inventory.other_versions.contains(distribution->name()))
      damage.other_versions = inventory.other_versions.at(distribution->name());
    // A rival that JAX needs too reports its own loss.
    for (const InstalledDistribution* needed : distributions) damage.shared_with.erase(needed);
    report_rivals(*distribution, damage, findings);
    report_damage(*distribution, damage, own.contains(distribution->name()), findings);
    if (own.contains(distribution->name())) report_strays(*distribution, findings);
  }
  if (!unrecorded.empty())
    unchecked.push_back("the files of packages that pip did not install: " + summarize(unrecorded));
  if (!thorough)
    unchecked.emplace_back("the content of files that kept their size and time; --deep reads all");
}

}  // namespace jaxstack
