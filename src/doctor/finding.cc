#include "doctor/finding.h"

#include "util/shell.h"
#include "wheel/requirement.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

// An earlier finding is nearer the cause, so its version wins. Extras add up.
void add_requirement(std::vector<Requirement>& list, const std::string& text) {
  const Requirement added = Requirement::parse(text);
  const auto same = std::find_if(
      list.begin(), list.end(), [&](const Requirement& other) { return other.name == added.name; });
  if (same == list.end()) {
    list.push_back(added);
    return;
  }
  if (same->specifiers.empty()) same->specifiers = added.specifiers;
  for (const std::string& extra : added.extras) {
    if (!contains(same->extras, extra)) same->extras.push_back(extra);
  }
}

std::string as_arguments(const std::vector<Requirement>& requirements) {
  Strings words;
  for (const Requirement& r : requirements) {
    const std::string extras = r.extras.empty() ? "" : fmt::format("[{}]", join(r.extras, ","));
    words.push_back(shell_quote(r.name + extras + r.specifiers));
  }
  return join(words, " ");
}

std::string pip_command(const Inventory& inventory, const PackageChange& change) {
  const bool has_pip =
      std::any_of(inventory.sites.begin(), inventory.sites.end(),
                  [](const std::string& site) { return !file_signature(site + "/pip").empty(); });
  const std::string python = shell_quote(inventory.python.string());
  Strings commands;
  const auto add = [&](const std::string& action, const std::string& arguments) {
    if (arguments.empty()) return;
    commands.push_back(has_pip
                           ? fmt::format("{} -m pip {} {}", python, action, arguments)
                           : fmt::format("uv pip {} {} --python {}", action, arguments, python));
  };
  std::vector<Requirement> install;
  std::vector<Requirement> reinstall;
  for (const std::string& text : change.install) add_requirement(install, text);
  for (const std::string& text : change.reinstall) {
    // If it is to get another version, this is the one to put in place.
    for (const Requirement& other : install) {
      if (other.name == requirement_name(text))
        add_requirement(reinstall, other.name + other.specifiers);
    }
    add_requirement(reinstall, text);
  }
  add(has_pip ? "uninstall -y" : "uninstall", join(change.uninstall, " "));
  // uv links files from its cache, so an edit in place has spoiled that too.
  add(has_pip ? "install --force-reinstall --no-deps" : "install --reinstall --no-cache --no-deps",
      as_arguments(reinstall));
  add("install", as_arguments(install));
  return join(commands, " && ");
}

}  // namespace

void merge_cures(const Inventory& inventory, Findings& findings) {
  // What is only a warning removes no package on behalf of a fault.
  const bool has_fault = std::any_of(findings.begin(), findings.end(), [](const Finding& finding) {
    return finding.severity == Severity::fault && !finding.packages.empty();
  });
  const auto waits = [&](const Finding& finding) {
    return has_fault && finding.severity == Severity::warning &&
           !finding.packages.uninstall.empty();
  };
  PackageChange all;
  for (const Finding& finding : findings) {
    for (const std::string& name : waits(finding) ? Strings() : finding.packages.uninstall) {
      if (!contains(all.uninstall, name)) all.uninstall.push_back(name);
    }
  }
  for (const Finding& finding : findings) {
    if (waits(finding)) continue;
    // What one finding removes, another does not bring back.
    const auto is_wanted = [&](const std::string& text) {
      const std::string name = requirement_name(text);
      return !contains(all.uninstall, name) || contains(finding.packages.uninstall, name);
    };
    const PackageChange& own = finding.packages;
    std::copy_if(own.install.begin(), own.install.end(), std::back_inserter(all.install),
                 is_wanted);
    std::copy_if(own.reinstall.begin(), own.reinstall.end(), std::back_inserter(all.reinstall),
                 is_wanted);
  }
  const std::string command = pip_command(inventory, all);
  for (Finding& finding : findings) {
    if (finding.packages.empty()) continue;
    finding.cure = waits(finding) ? "mend the faults first" : command + finding.cure;
  }
}

std::set<std::string> packages_to_change(const Findings& findings) {
  std::set<std::string> names;
  for (const Finding& finding : findings) {
    names.insert(finding.packages.uninstall.begin(), finding.packages.uninstall.end());
    for (const std::string& text : finding.packages.install) names.insert(requirement_name(text));
  }
  return names;
}

void cure_by_reinstalling(const InstalledDistribution& distribution, Finding& finding) {
  finding.cure.clear();
  if (distribution.is_from_conda()) {
    finding.cure = "conda install --force-reinstall " + distribution.name();
  } else if (distribution.is_from_file()) {
    finding.cure = fmt::format(
        "install {} again from where it came; in a workspace, `jaxstack refresh` does that",
        distribution.name());
  } else {
    finding.packages.reinstall = {
        fmt::format("{}=={}", distribution.name(), distribution.version())};
  }
}

std::optional<PackageChange> install_cuda_wheels(const Inventory& inventory) {
  for (PluginPackage plugin : inventory.plugins) {
    if (plugin.vendor != kNvidia) continue;
    plugin.is_pjrt = false;
    const bool stays = release_of(plugin.version) == inventory.wanted_release();
    return PackageChange{
        .install = {fmt::format("{}[with-cuda]=={}", plugin.distribution(),
                                stays ? plugin.version : inventory.wanted_release())}};
  }
  return std::nullopt;
}

void unless_broken(const std::string& id, const std::string& evidence, Findings& findings,
                   const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    findings.push_back({Severity::fault, id, error.what(), {evidence}, error.hint()});
  }
}

}  // namespace jaxstack
