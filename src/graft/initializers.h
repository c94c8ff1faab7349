#pragma once

#include <cstdint>
#include <vector>

#include "graft/baseline.h"

namespace jaxstack {

// One entry of the library's new list of initialisers.
struct Initializer {
  // An entry of a new object, or without one the library's own relocation of an entry that stays.
  const ObjectFile* object = nullptr;
  Elf64_Rela relocation = {};
};

// The library's list, with each replaced object's new initialisers where its old ones stood, or
// where a link would put its first. Nothing if those objects have none.
std::optional<std::vector<Initializer>> replace_initializers(Baseline& baseline);

}  // namespace jaxstack
