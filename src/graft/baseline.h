#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "binary/linkage.h"
#include "graft/base_library.h"

namespace jaxstack {

class Replacement;

// A symbol of one object.
struct Definition {
  const ObjectFile* object = nullptr;
  const ObjectSymbol* symbol = nullptr;
  std::uint32_t number = 0;  // By which the Baseline knows that object.
};

// An object that the library was linked from, and the one that stands in for it.
struct ReplacedObject {
  std::uint32_t number = 0;
  const ObjectFile* old_object = nullptr;  // Null if the new one is simply added.
  const ObjectFile* new_object = nullptr;
};

// What is asked of the link about a name.
enum class Question : std::uint8_t {
  reference,
  weak_reference,
  thread_local_reference,
  // These have default visibility: would they be exported?
  definition,
  // Every user has a copy of these.
  inline_function,
  inline_variable,
};

using Questions = std::map<std::string, Question>;

// A library, the objects to replace in it, and what is known of how it was linked. Where a question
// has no sure answer, it throws CannotGraft.
class Baseline {
 public:
  // What the objects that stay have of a global name.
  struct Others {
    bool define = false;
    bool define_strongly = false;
    bool refer = false;  // As far as that is known without a search.
  };

  virtual ~Baseline() = default;

  virtual const BaseLibrary& library() const = 0;
  virtual const std::vector<ReplacedObject>& replaced() const = 0;

  // The library's definition of a global name; null if the linker dropped it, or never had one.
  virtual const Elf64_Sym* find_global(std::string_view name) = 0;
  // The address of a local symbol of one of the old objects, unless the linker dropped it.
  virtual std::optional<std::uint64_t> find_local(std::uint32_t object,
                                                  const ObjectSymbol& symbol) = 0;
  // Of the copies that several objects have of an inline function or its like, the linker keeps
  // one. False only if that is surely not this object's.
  virtual bool may_be_from(std::uint32_t object, const ObjectSymbol& symbol) = 0;
  // The number of the object's file symbol, which gives its place in the order of the link.
  virtual std::uint32_t file_number(std::uint32_t object) = 0;

  virtual Others others_of(std::string_view name) = 0;
  // The definition that a link would take from the objects that stay, if it is at hand.
  virtual std::optional<Definition> other_definition(std::string_view name) = 0;
  // Of these definitions in the library, which the new objects lack: those that other code uses,
  // each with the file names of the sources that are known to.
  virtual std::map<std::string_view, Strings> users_of(const std::vector<Definition>& gone) = 0;
  // Throws if a link would take other objects than it did, or has folded what is to change.
  virtual void check_link(const Replacement& replacement) = 0;

  // The entry of each name that a link would give a dynamic symbol.
  virtual std::map<std::string, DynamicSymbol> ask_link(const Questions& questions) = 0;
  // Whether the link drops code that nothing reaches.
  virtual bool drops_unused_code() const = 0;
  // Whether the library's calls of its own exports bypass the loader.
  virtual bool binds_functions() const = 0;
};

}  // namespace jaxstack
