#include "install/inspection.h"

#include <array>
#include <ctime>

#include "util/hash.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

// Returns those that differ, and renews the signatures of the others.
Strings modified_files(const fs::path& site_packages, Receipt& receipt) {
  Strings modified;
  for (auto& [path, file] : receipt.files) {
    const fs::path installed = site_packages / path;
    const std::string signature = file_signature(installed);
    if (!signature.empty() && signature == file.signature) continue;
    if (fs::is_regular_file(installed) && sha256_of(File::open(installed)) == file.sha256) {
      file.signature = signature;
    } else {
      modified.push_back(path);
    }
  }
  return modified;
}

Installed foreign_install(const Receipts& receipts, const InstalledDistribution& found,
                          Condition otherwise) {
  const fs::path other = receipts.other_installer(wheel_contents(found.record()));
  return other.empty() ? Installed{otherwise, {found.provenance()}}
                       : Installed{Condition::other_workspace, {other}};
}

Installed compare_with_receipt(const Receipts& receipts, const fs::path& site_packages,
                               Receipt& receipt) {
  const auto found = InstalledDistribution::find(site_packages, receipt.distribution);
  if (found.empty()) return {Condition::uninstalled};
  if (found.size() > 1) return {Condition::two_versions, {found[0].version(), found[1].version()}};
  const Record& record = found[0].record();
  if (record.empty()) return {Condition::record_gone};
  if (wheel_contents(record) != receipt.contents())
    return foreign_install(receipts, found[0], Condition::other_install);
  Strings modified = modified_files(site_packages, receipt);
  return {modified.empty() ? Condition::intact : Condition::files_modified, std::move(modified)};
}

Strings find_strays(const Receipts& receipts, const InspectedWheel& wheel,
                    const fs::path& site_packages) {
  Strings paths = receipts.pending_of_others(wheel.recipe->distribution);
  if (wheel.receipt) append(paths, wheel.receipt->pending);
  if (paths.empty()) return paths;
  std::map<std::string, std::string> listed;
  for (const InstalledDistribution& found :
       InstalledDistribution::find(site_packages, wheel.recipe->distribution))
    listed.merge(wheel_contents(found.record()));
  std::erase_if(paths, [&](const std::string& path) {
    return listed.contains(path) || is_installer_note(path) || !fs::exists(site_packages / path);
  });
  return paths;
}

Installed examine(const Receipts& receipts, InspectedWheel& wheel, const fs::path& site_packages) {
  if (wheel.receipt) return compare_with_receipt(receipts, site_packages, *wheel.receipt);
  const auto found = InstalledDistribution::find(site_packages, wheel.recipe->distribution);
  return found.empty() ? Installed{Condition::never_installed}
                       : foreign_install(receipts, found[0], Condition::no_receipt);
}

Strings payload_of_others(const InspectedWheel& wheel, const std::vector<InspectedWheel>& all) {
  Strings names;
  for (const InspectedWheel& other : all) {
    if (other.recipe == wheel.recipe || !other.receipt) continue;
    for (const Library& library : other.receipt->payload)
      names.push_back(fs::path(library.input).filename());
  }
  return names;
}

}  // namespace

std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 6> kNames = {"current",  "stale",   "replaced",
                                                      "modified", "missing", "shadowed"};
  return kNames.at(static_cast<std::size_t>(state));
}

State Installed::state() const {
  using enum Condition;
  switch (condition) {
    case intact:
      return State::current;
    case no_environment:
    case never_installed:
    case uninstalled:
    case cut_short_and_absent:
      return State::missing;
    case no_receipt:
    case two_versions:
    case other_install:
    case other_workspace:
      return State::replaced;
    case record_gone:
    case files_modified:
    case cut_short:
      break;
  }
  return State::modified;
}

std::string Installed::describe() const {
  using enum Condition;
  switch (condition) {
    case intact:
      return "";
    case no_environment:
      return "there is no environment";
    case never_installed:
      return "it is not installed yet";
    case no_receipt:
      return "the environment has " + details.at(0) + ", with no receipt";
    case uninstalled:
      return "it is not in the environment";
    case two_versions:
      return fmt::format("versions {} are both installed", join(details, " and "));
    case other_install:
      return "another install put " + details.at(0) + " in its place";
    case other_workspace:
      return "the workspace " + details.at(0) + " has installed its own build";
    case record_gone:
      return "its RECORD is gone";
    case files_modified:
      return "changed or deleted in the environment: " + summarize(details);
    case cut_short:
    case cut_short_and_absent:
      break;
  }
  return "an install did not finish";
}

InspectedWheel inspect(const Receipts& receipts, const WheelRecipe& wheel,
                       std::optional<Receipt> receipt, const fs::path& site_packages) {
  InspectedWheel inspected = {&wheel, receipt, std::move(receipt), {Condition::no_environment}};
  if (site_packages.empty()) return inspected;
  Installed& installed = inspected.installed = examine(receipts, inspected, site_packages);
  inspected.strays = find_strays(receipts, inspected, site_packages);
  const bool is_pending = inspected.receipt && !inspected.receipt->pending.empty();
  if (!inspected.strays.empty() || (is_pending && installed.condition != Condition::intact)) {
    installed = {installed.state() == State::missing ? Condition::cut_short_and_absent
                                                     : Condition::cut_short};
  }
  return inspected;
}

void gather_evidence(InspectedWheel& wheel, Artifacts& artifacts,
                     const std::vector<InspectedWheel>& all, const fs::path& site_packages) {
  if (!wheel.receipt || artifacts.knowledge != Knowledge::built) return;
  const Receipt& receipt = *wheel.receipt;
  bool only_payload = true;
  for (const std::string& input : changed_inputs(receipt.inputs, artifacts)) {
    const auto built = artifacts.files.find(input);
    if (receipt.library_from(input) == nullptr) {
      only_payload = false;
    } else if (built != artifacts.files.end() && ElfFile::is_elf(built->second.path)) {
      artifacts.search_paths[input] = ElfFile(built->second.path).search_path();
    }
  }
  if (only_payload || wheel.installed.condition != Condition::intact) return;
  wheel.installed.generated = read_generated_files(receipt, site_packages);
  wheel.installed.other_payload = payload_of_others(wheel, all);
}

}  // namespace jaxstack
