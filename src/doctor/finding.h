#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "doctor/inventory.h"
#include "util/text.h"

namespace jaxstack {

// Only a fault makes `doctor` fail.
enum class Severity : std::uint8_t { fault, warning };

// What a cure asks of pip. `merge_cures` makes one command of those of all findings.
struct PackageChange {
  Strings uninstall = {};  // Names.
  Strings reinstall = {};  // Requirements, for when the version is right and the files are not.
  Strings install = {};    // Requirements.

  bool empty() const { return uninstall.empty() && reinstall.empty() && install.empty(); }
};

// One thing that is wrong, how that is known, and what mends it.
struct Finding {
  Severity severity;
  std::string id;  // Stable, for scripts; docs/doctor.md lists them.
  std::string cause;
  Strings evidence;
  std::string cure;  // With `packages`, what is to follow their command.
  PackageChange packages = {};
};

using Findings = std::vector<Finding>;

// Gives every finding that asks something of pip one and the same command, which serves them all.
void merge_cures(const Inventory& inventory, Findings& findings);

// The names of the distributions that these findings' cures remove or install.
std::set<std::string> packages_to_change(const Findings& findings);

// Sets the finding's cure to putting this distribution's files back.
void cure_by_reinstalling(const InstalledDistribution& distribution, Finding& finding);

// The change that brings NVIDIA's wheels for the plugin; empty without a CUDA plugin.
std::optional<PackageChange> install_cuda_wheels(const Inventory& inventory);

// Runs the step, and makes a fault of an Error, which already says what is wrong and how to mend
// it.
void unless_broken(const std::string& id, const std::string& evidence, Findings& findings,
                   const std::function<void()>& step);

}  // namespace jaxstack
