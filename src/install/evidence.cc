#include "install/evidence.h"

#include <ctime>

#include "wheel/installed.h"

namespace jaxstack {
namespace {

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
