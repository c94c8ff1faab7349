#include "install/evidence.h"

#include <ctime>

#include "wheel/installed.h"

namespace jaxstack {
namespace {

// No later than the whole wheel was last installed, in nanoseconds.
std::int64_t packed_by(const Receipt& receipt, const fs::path& site_packages) {
  std::tm parts{};
  struct stat info {};
  const auto found = InstalledDistribution::find(site_packages, receipt.distribution);
  if (found.empty() || stat((found[0].info_folder() / "WHEEL").c_str(), &info) != 0 ||
      strptime(receipt.installed_at.c_str(), "%FT%TZ", &parts) == nullptr)
    return 0;
  return std::min(change_time(info), timegm(&parts) * 1'000'000'000);
}

// Version 1 has only one of two sources with the same path in their repositories. The other is as
// it was if it is older than the wheel.
void name_repositories(Receipt& receipt, const Artifacts& artifacts,
                       const fs::path& site_packages) {
  constexpr std::string_view kExternal = "external/";
  const std::int64_t packed = packed_by(receipt, site_packages);
  std::map<std::string, Strings> by_bare_name;
  for (const std::string& name : keys_of(artifacts.files)) {
    const std::size_t start =
        name.starts_with(kExternal) ? name.find('/', kExternal.size()) + 1 : 0;
    by_bare_name[name.substr(start)].push_back(name);
  }
  for (const auto& [bare, names] : by_bare_name) {
    const auto digest = receipt.inputs.extract(bare);
    if (!digest) continue;
    for (const std::string& name : names) {
      struct stat info {};
      const bool is_older =
          stat(artifacts.files.at(name).path.c_str(), &info) == 0 && change_time(info) < packed;
      receipt.inputs[name] = names.size() == 1 ? digest.mapped()
                             : is_older        ? artifacts.digests.at(name)
                                               : "";
    }
    for (Library& library : receipt.payload) {
      if (library.input == bare) library.input = names[0];
    }
  }
  receipt.names_repositories = true;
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

void gather_evidence(InspectedWheel& wheel, Artifacts& artifacts,
                     const std::vector<InspectedWheel>& all, const fs::path& site_packages) {
  if (!wheel.receipt || artifacts.knowledge != Knowledge::built) return;
  Receipt& receipt = *wheel.receipt;
  if (!receipt.names_repositories) name_repositories(receipt, artifacts, site_packages);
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
