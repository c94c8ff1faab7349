#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graft/baseline.h"

namespace jaxstack {

// Finds every way into the replaced objects' old code and data, so that none is left open: their
// global functions and variables. All that is local to them is then dead, and is made anew. Throws
// CannotGraft where a link would bind any other object's references differently than it did.
class Replacement {
 public:
  using References = std::unordered_map<std::string_view, const ObjectSymbol*>;

  explicit Replacement(Baseline& baseline);

  // By address in the library: the functions that must jump elsewhere.
  const std::map<std::uint64_t, Definition>& jumps() const { return jumps_; }
  // The same for the variables that get another initial value.
  const std::map<std::uint64_t, Definition>& values() const { return values_; }
  // The same for thread-local ones, by their offset in the library's block.
  const std::map<std::uint64_t, Definition>& thread_values() const { return thread_values_; }

  // Who defines a global name now, if any object at hand does.
  std::optional<Definition> definition_of(std::string_view name) const;
  // The same among the new objects alone.
  const Definition* new_definition(std::string_view name) const;
  // The library's definition that is to serve a name that some object defines, if it has one.
  const Elf64_Sym* kept_definition(std::string_view name) const;
  bool was_referenced(std::string_view name) const { return old_references_.contains(name); }
  const References& new_references() const { return new_references_; }
  // What the old objects needed of others, and the new ones do not.
  std::vector<std::string_view> dropped_references() const;
  // The new definitions that a link may export.
  const Questions& new_exports() const { return new_exports_; }

 private:
  using Definitions = std::unordered_map<std::string_view, std::vector<Definition>>;

  const Definition* kept_copy(std::string_view name) const;
  void add_new(const Definition& now);
  void replace(const Definition& old, const Definition& now);
  void remove_gone();
  void add_jump(const Definition& target);
  void add_value(const Definition& old, const Definition& now);
  void claim(std::uint64_t address, const Definition& definition);

  Baseline& baseline_;
  const BaseLibrary& library_;
  Definitions old_;
  Definitions new_;
  References old_references_;
  References new_references_;
  std::map<std::uint64_t, Definition> claimed_;
  std::map<std::uint64_t, Definition> jumps_;
  std::map<std::uint64_t, Definition> values_;
  std::map<std::uint64_t, Definition> thread_values_;
  Questions new_exports_;
};

// Throws CannotGraft unless a graft knows what a linker does with each part of the object.
void require_known_parts(const ObjectFile& object);
// Whether an object has code for a GPU in it.
bool has_device_code(const ObjectFile& object);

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
