#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "install/generated_files.h"
#include "install/receipt.h"

namespace jaxstack {

// What `status` calls a wheel.
enum class State : std::uint8_t { current, stale, replaced, modified, missing, shadowed };

// As it is printed.
std::string_view name_of(State state);

// How the files in the environment compare with a wheel's receipt.
enum class Condition : std::uint8_t {
  intact,
  no_environment,
  never_installed,
  no_receipt,
  uninstalled,
  two_versions,
  other_install,
  other_workspace,
  record_gone,
  files_modified,
  cut_short,             // An install did not finish.
  cut_short_and_absent,  // The same, with the wheel's metadata gone.
};

// What the environment holds of one wheel.
struct Installed {
  Condition condition = Condition::intact;
  Strings details = {};  // The modified files, the two versions, or who installed it.

  // These two are read only if an input other than a payload library has changed.
  std::optional<GeneratedFiles> generated = {};
  Strings other_payload = {};  // The file names of the libraries that other wheels carry.

  // Never stale or shadowed: those need more than the files.
  State state() const;
  // Why it is not intact, as a clause; "" if it is.
  std::string describe() const;
  bool was_cut_short() const {
    return condition == Condition::cut_short || condition == Condition::cut_short_and_absent;
  }
};

// One of the recipe's wheels, with its receipt and what the environment holds.
struct InspectedWheel {
  const WheelRecipe* recipe = nullptr;
  std::optional<Receipt> stored;  // As it is on disk.
  // The same, with new signatures for files that kept their content.
  std::optional<Receipt> receipt;
  Installed installed = {};
  // What an unfinished install, this workspace's or another's, has left that no RECORD lists.
  Strings strays = {};
};

// Holds the files in `site_packages`, which is empty without an environment, against the receipt.
InspectedWheel inspect(const Receipts& receipts, const WheelRecipe& wheel,
                       std::optional<Receipt> receipt, const fs::path& site_packages);

// Reads what `decide` needs to know about the inputs that differ from the receipt's: how the
// changed libraries are linked and, if more has changed, what the packaging generated. `all` has
// every wheel of the recipe.
void gather_evidence(InspectedWheel& wheel, Artifacts& artifacts,
                     const std::vector<InspectedWheel>& all, const fs::path& site_packages);

}  // namespace jaxstack
