#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/recipe.h"
#include "sources/source_state.h"

namespace jaxstack {

// One of the recipe's wheels as its maker published it, unpacked in a folder that nothing writes.
struct PublishedWheel {
  const WheelRecipe* recipe = nullptr;
  std::string distribution;
  std::string version;
  fs::path folder;
  std::map<std::string, std::string> files;  // The SHA-256 of each, by path from site-packages.
  Strings libraries;                         // Those of them that may take a graft.
  // Whether the wheel itself says that it was built from the base's commits. Otherwise only proofs
  // speak for them.
  bool records_base = false;
  std::string entry = {};  // The item of `prebuilt.wheels` that names it.
};

// A checkout, and what the published wheels were built from.
struct SourceBase {
  Source source;
  std::string commit;  // In that checkout. It includes the patches that the stack carries.
};

// What a prebuilt workspace starts from.
struct PublishedBase {
  std::vector<PublishedWheel> wheels;
  std::vector<SourceBase> sources;  // As `sources_of` gives them.
};

}  // namespace jaxstack
