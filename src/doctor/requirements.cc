#include <deque>

#include "doctor/checks.h"
#include "wheel/requirement.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

// What one distribution asks of another.
struct Dependency {
  const InstalledDistribution* by;
  std::string specifiers;
  std::string extra;

  std::string describe(const std::string& name) const {
    return fmt::format("{}{} {} needs {}{}", by->name(), extra.empty() ? "" : "[" + extra + "]",
                       by->version(), name, specifiers);
  }
};

// JAX has its own rules for these, which a self-built version meets although pip's are not met.
bool is_part_of_jax(const std::string& name) {
  return matches_any({"jax", "jaxlib", "jax-*-plugin", "jax-*-pjrt"}, name);
}

bool meets(const InstalledDistribution& installed, const std::string& specifiers) {
  const std::optional<Version> version = Version::parse(installed.version());
  return !version || version->satisfies(specifiers);
}

// Walks from JAX's own distributions through all that they require.
class RequirementWalk {
 public:
  RequirementWalk(const Inventory& inventory, std::set<std::string> replaced)
      : inventory_(inventory), replaced_(std::move(replaced)) {
    for (const std::string& name : keys_of(inventory.packages())) visit(name, "");
    for (; !waiting_.empty(); waiting_.pop_front())
      read(*waiting_.front().first, waiting_.front().second);
  }

  const std::vector<const InstalledDistribution*>& reached() const { return reached_; }
  const std::map<std::string, std::vector<Dependency>>& demands() const { return demands_; }

 private:
  void visit(const std::string& name, const std::string& extra) {
    const auto found = inventory_.distributions.find(name);
    if (found == inventory_.distributions.end() || !seen_.emplace(name, extra).second) return;
    if (extra.empty()) reached_.push_back(&found->second);
    if (!replaced_.contains(name)) waiting_.emplace_back(&found->second, extra);
  }

  void follow(const InstalledDistribution& by, const Requirement& wanted,
              const std::string& extra) {
    demands_[wanted.name].push_back({&by, wanted.specifiers, extra});
    visit(wanted.name, "");
    for (const std::string& its_extra : wanted.extras) visit(wanted.name, its_extra);
  }

  bool applies(const Requirement& requirement, const std::string& extra) const {
    const std::string& full = inventory_.python_version;
    return requirement.applies_to(
        {full.substr(0, full.rfind('.')), inventory_.architecture, full, extra});
  }

  void read(const InstalledDistribution& by, const std::string& extra) {
    // Nothing records which extras were asked for. What one of JAX's names is used if it is there.
    std::map<std::string, std::pair<Requirement, std::string>> optional;
    for (const std::string& line : by.field("requires-dist")) {
      const Requirement wanted = Requirement::parse(line);
      if (is_part_of_jax(wanted.name)) continue;
      if (applies(wanted, extra) && (extra.empty() || !applies(wanted, "")))
        follow(by, wanted, extra);
      const auto installed = inventory_.distributions.find(wanted.name);
      if (!is_part_of_jax(by.name()) || installed == inventory_.distributions.end()) continue;
      for (const std::string& named : wanted.extras_in_marker()) {
        if (!applies(wanted, named) || (by.name() == "jax" && wanted.specifiers.empty())) continue;
        if (!optional.contains(wanted.name) || meets(installed->second, wanted.specifiers))
          optional.insert_or_assign(wanted.name, std::pair(wanted, named));
      }
    }
    for (auto& [name, entry] : optional) {
      // Several extras may name it, each with extras of its own.
      entry.first.extras.clear();
      follow(by, entry.first, entry.second);
    }
  }

  const Inventory& inventory_;
  std::set<std::string> replaced_;
  std::set<std::pair<std::string, std::string>> seen_;
  std::deque<std::pair<const InstalledDistribution*, std::string>> waiting_;
  std::vector<const InstalledDistribution*> reached_;
  std::map<std::string, std::vector<Dependency>> demands_;
};

// A version that suits all. If there is none, JAX's own demands hold, and the installer is to find
// other versions of the distributions that object.
PackageChange version_for_all(const std::string& name, const std::vector<Dependency>& demands) {
  Strings all;
  Strings own;
  Strings others;
  for (const Dependency& demand : demands) {
    for (const std::string& clause : split(replace_all(demand.specifiers, " ", ""), ",")) {
      if (!contains(all, clause)) all.push_back(clause);
      if (is_part_of_jax(demand.by->name()) && !contains(own, clause)) own.push_back(clause);
    }
    if (!is_part_of_jax(demand.by->name())) others.push_back(demand.by->name());
  }
  if (can_be_satisfied(join(all, ","))) return {.install = {name + join(all, ",")}};
  others.insert(others.begin(), name + join(own, ","));
  return {.install = others};
}

// Some systems' packages come without metadata.
bool is_there_unrecorded(const Inventory& inventory, const std::string& name) {
  return std::any_of(inventory.sites.begin(), inventory.sites.end(), [&](const fs::path& site) {
    return fs::exists(site / replace_all(name, "-", "_") / "__init__.py");
  });
}

void check_demands(const Inventory& inventory, const std::string& name,
                   const std::vector<Dependency>& demands, Findings& findings) {
  const auto found = inventory.distributions.find(name);
  const InstalledDistribution* installed =
      found == inventory.distributions.end() ? nullptr : &found->second;
  if (installed == nullptr && is_there_unrecorded(inventory, name)) return;
  Strings evidence;
  for (const Dependency& demand : demands) {
    if (installed == nullptr || !meets(*installed, demand.specifiers))
      evidence.push_back(demand.describe(name));
  }
  if (evidence.empty()) return;
  const std::string cause = fmt::format(
      "{}, but {}", evidence[0],
      installed == nullptr ? "it is not installed" : installed->version() + " is installed");
  if (installed != nullptr)
    evidence.push_back("its metadata is " + installed->info_folder().string());
  if (installed != nullptr || evidence.size() > 1) evidence.erase(evidence.begin());
  findings.push_back(
      {Severity::fault, "requirement", cause, evidence, "", version_for_all(name, demands)});
}

// As after copying an environment, or with another Python's folder in PYTHONPATH.
void check_python(const Inventory& inventory, const InstalledDistribution& distribution,
                  Findings& findings) {
  const Strings tags = distribution.field("tag", "WHEEL");
  const auto is_for_another = [&](const std::string& tag) {
    const Strings parts = split(tag, "-");
    return parts.size() == 3 && parts[1].starts_with("cp") && parts[1] != inventory.abi;
  };
  if (tags.empty() || !std::all_of(tags.begin(), tags.end(), is_for_another)) return;
  Finding finding = {Severity::fault,
                     "python-abi",
                     fmt::format("{} is built for {}, and this Python is {}", distribution.name(),
                                 split(tags[0], "-")[1], inventory.abi),
                     {"its metadata is " + distribution.info_folder().string()},
                     fmt::format("take {} out of PYTHONPATH", distribution.site().string())};
  if (!contains(split(inventory.variables.get("PYTHONPATH"), ":"), distribution.site().string()))
    cure_by_reinstalling(distribution, finding);
  findings.push_back(finding);
}

}  // namespace

std::vector<const InstalledDistribution*> check_requirements(const Inventory& inventory,
                                                             Findings& findings) {
  const RequirementWalk walk(inventory, packages_to_change(findings));
  for (const InstalledDistribution* distribution : walk.reached())
    check_python(inventory, *distribution, findings);
  for (const auto& [name, demands] : walk.demands())
    check_demands(inventory, name, demands, findings);
  return walk.reached();
}

}  // namespace jaxstack
