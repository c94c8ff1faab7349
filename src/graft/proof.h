#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graft/base_library.h"

namespace jaxstack {

// Where a library has the parts of an object, each of which it has been shown to have unchanged.
struct Proof {
  std::uint32_t file_number = 0;  // Of the object's file symbol in the library.
  // By section. For thread-local variables it is the offset in their block.
  std::vector<std::optional<std::uint64_t>> addresses = {};
  // The library's own symbols for the global names that those parts define or refer to.
  std::unordered_map<std::string_view, const Elf64_Sym*> globals = {};
  std::size_t functions = 0;
  bool binds_functions = false;  // Whether it calls an export without the loader.
};

// The library was linked from another object than this one.
struct Mismatch : CannotGraft {
  Mismatch(const std::string& what, std::string why)
      : CannotGraft(refused::kMismatch, what), cause(std::move(why)) {}
  std::string cause;  // As a clause; "" if the difference does not tell.
};

// Nothing if the library has no function or variable from this object's source. Throws Mismatch if
// it has any that differs. The object must outlive the proof.
std::optional<Proof> prove(const BaseLibrary& library, const ObjectFile& object);

// Whether a symbol is the C++ library's, for that library's own types alone. It then cannot have
// inlined anything of the user's.
bool is_wholly_standard(std::string_view name);

}  // namespace jaxstack
